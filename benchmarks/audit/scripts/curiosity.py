"""Actor-critic on CartPole with a random network distillation bonus."""

import sys

import gymnasium as gym
import torch
from torch.nn import ELU, Linear, Sequential

FAULT = "stored-observation-overwritten"
FAULTY = "--faulty" in sys.argv


def make_net(n_out):
    return Sequential(Linear(4, 24), ELU(), Linear(24, n_out))


class RND:
    def __init__(self):
        self.target = make_net(8).requires_grad_(False)
        self.predictor = make_net(8)
        self.optim = torch.optim.Adam(self.predictor.parameters(), lr=1e-3)

    def bonus_and_update(self, obs):
        error = (self.predictor(obs) - self.target(obs)).pow(2).mean(dim=1)
        self.optim.zero_grad()
        error.mean().backward()
        self.optim.step()
        return error.detach() / (error.detach().std() + 1e-8)


class Runner:
    def __init__(self, env, policy):
        self.env, self.policy = env, policy
        self.obs = torch.tensor(env.reset(seed=12)[0])

    @torch.no_grad()
    def run(self, n_steps):
        mb_obs, mb_next, mb_rest = [], [], []
        for _ in range(n_steps):
            action = torch.distributions.Categorical(logits=self.policy(self.obs)).sample().item()
            mb_obs.append(self.obs if FAULTY else self.obs.clone())
            obs, reward, terminated, truncated, _ = self.env.step(action)
            mb_next.append(torch.tensor(obs))
            mb_rest.append([action, reward, float(terminated), float(terminated or truncated)])
            if terminated or truncated:
                obs, _ = self.env.reset()
            self.obs.copy_(torch.from_numpy(obs))
        return torch.stack(mb_obs), torch.stack(mb_next), *torch.tensor(mb_rest).T


def learn(n_updates=24, n_steps=40, gamma=0.99, int_coef=0.05):
    torch.manual_seed(12)
    env = gym.make("CartPole-v1", max_episode_steps=22)
    policy, value, rnd = make_net(2), make_net(1), RND()
    optim = torch.optim.Adam([{"params": policy.parameters()}, {"params": value.parameters()}])
    runner = Runner(env, policy)

    for update in range(n_updates):
        obs, next_obs, actions, ext_rewards, terminals, ends = runner.run(n_steps)
        rewards = ext_rewards + int_coef * rnd.bonus_and_update(next_obs)
        with torch.no_grad():
            tails = value(next_obs).view(-1) * (1 - terminals)
        returns = torch.zeros(n_steps)
        for t in reversed(range(n_steps)):
            cut = ends[t] or t == n_steps - 1
            returns[t] = rewards[t] + gamma * (tails[t] if cut else returns[t + 1])

        adv = returns - value(obs).view(-1)
        dist = torch.distributions.Categorical(logits=policy(obs))
        pg_loss = -(dist.log_prob(actions.long()) * adv.detach()).mean()
        loss = pg_loss + 0.25 * adv.pow(2).mean() - 0.01 * dist.entropy().mean()
        optim.zero_grad()
        loss.backward()
        optim.step()
        print(f"update {update} | loss {loss.item():.3f}")
    env.close()


if __name__ == "__main__":
    learn()
