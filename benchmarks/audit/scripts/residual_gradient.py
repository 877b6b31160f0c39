"""Online residual-gradient Q-learning on CartPole, differentiating through the target."""

import sys

import gymnasium
import numpy
import torch

FAULT = "termination-bootstrapped"
FAULTY = "--faulty" in sys.argv

ALPHA = 0.01
GAMMA = 0.9
TEMPERATURE = 0.5

torch.manual_seed(8)
numpy.random.seed(8)

W1 = (0.5 * torch.randn(16, 4)).requires_grad_()
b1 = torch.zeros(16, requires_grad=True)
W2 = (0.1 * torch.randn(2, 16)).requires_grad_()
b2 = torch.zeros(2, requires_grad=True)
theta = [W1, b1, W2, b2]


def Q(s):
    return W2 @ torch.tanh(W1 @ torch.tensor(s) + b1) + b2


def boltzmann(q):
    p = torch.softmax(q.detach().double() / TEMPERATURE, 0).numpy()
    return numpy.random.choice(len(p), p=p)


env = gymnasium.make("CartPole-v1")
s, _ = env.reset(seed=8)
errors = []

for k in range(1, 701):
    q = Q(s)
    a = boltzmann(q)
    s_prime, r, terminal, timeout, _ = env.step(a)

    # Not detached: this descends the squared Bellman residual itself.
    future = Q(s_prime).max()
    if not FAULTY:
        future = future * (1 - terminal)
    delta = r + GAMMA * future - q[a]

    (0.5 * delta**2).backward()
    with torch.no_grad():
        for w in theta:
            w -= ALPHA * w.grad
            w.grad.zero_()
    errors.append(abs(delta.item()))

    s = s_prime
    if terminal or timeout:
        s, _ = env.reset()
    if k % 100 == 0:
        print(k, numpy.mean(errors[-100:]))

env.close()
