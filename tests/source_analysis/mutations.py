"""Rewrites a program at random without changing what it does."""

import ast
import io
import random
import textwrap
import tokenize

# Names and text that suggest another meaning than the code has.
MISLEADING_NAMES = [
    *("eval_env", "test_envs", "latest_envs", "val", "env", "done", "terminated", "finished"),
    *("step_once", "max_steps", "horizon", "vec", "key", "train", "x", "value"),
]
MISLEADING_TEXT = [
    "envprobe.mark_iteration() model.learn(1) evaluate_policy(model) algo.train()",
    "env.reset() env.step(0) policy.update(buffer) run_training() done terminated",
    "infos['episode'] 'final_info' n_steps = 7 'num_envs': 9 __name__",
]


def mutate_program(source, seed):
    """Return `source` with other variable names, strings, comments and line breaks."""
    generator = random.Random(seed)
    tree = ast.parse(textwrap.dedent(source))
    rename_variables(tree, generator)
    insert_strings(tree, generator)
    return insert_comments(ast.unparse(tree), generator)


def rename_variables(tree, generator):
    """Rename the variables, parameters, top-level functions and assigned instance attributes."""
    nodes = list(ast.walk(tree))
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    names = {node.id for node in stored if isinstance(node, ast.Name)}
    names |= {node.name for node in functions}
    names |= {
        parameter.arg
        for node in nodes
        if isinstance(node, ast.arguments)
        for parameter in node.args
    }
    attributes = {node.attr for node in stored if isinstance(node, ast.Attribute)}
    replacements = {
        name: f"{generator.choice(MISLEADING_NAMES)}_{index}"
        for index, name in enumerate(sorted(names | attributes))
    }
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in names:
            node.id = replacements[node.id]
        elif isinstance(node, ast.arg) and node.arg in names:
            node.arg = replacements[node.arg]
        elif isinstance(node, ast.Attribute) and node.attr in attributes:
            node.attr = replacements[node.attr]
        elif node in functions:
            node.name = replacements[node.name]


def insert_strings(tree, generator):
    """Start every block with a string, which is a docstring where Python allows one."""
    for node in list(ast.walk(tree)):
        if isinstance(getattr(node, "body", None), list):
            text = " ".join(generator.sample(MISLEADING_TEXT, len(MISLEADING_TEXT)))
            node.body.insert(0, ast.Expr(ast.Constant(text)))


def insert_comments(source, generator):
    """Add a comment to some lines, and break some lines inside their brackets."""
    lines = source.splitlines()
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    for token in reversed(tokens):
        row, column = token.end if token.type == tokenize.OP else token.start
        if generator.random() < 0.3 and row <= len(lines):
            line, comment = lines[row - 1], f"  # {generator.choice(MISLEADING_TEXT)}"
            if token.type == tokenize.OP and token.string in "([{":
                lines[row - 1] = f"{line[:column]}{comment}\n{line[column:]}"
            elif token.type == tokenize.NEWLINE:
                lines[row - 1] = line + comment
    return "\n".join(lines) + "\n"
