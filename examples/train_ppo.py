"""Train one seat among baselines with Stable-Baselines3's PPO, and compare it with random play.

python examples/train_ppo.py factory-commons
cogmatch play factory-commons examples/ppo_bot.py
"""

import argparse
import statistics

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from cogmatch.clients.rl import single_env
from cogmatch.engine import GAMES

TEST_SEEDS = range(1_000_000, 1_000_100)


def train_policy(game: str, steps: int, seed: int) -> PPO:
    envs = make_vec_env(lambda: single_env(game), n_envs=16, seed=seed)
    # Only rewards are rescaled, so the saved policy takes unscaled observations.
    envs = VecNormalize(envs, norm_obs=False)
    model = PPO("MlpPolicy", envs, n_steps=32, batch_size=128, n_epochs=5, learning_rate=2e-3, seed=seed)
    return model.learn(steps)


def print_mean_score(name: str, game: str, model: PPO | None) -> None:
    """With no model, every allowed action is equally likely."""
    env, scores = single_env(game), []
    env.action_space.seed(0)
    for seed in TEST_SEEDS:
        observation, info = env.reset(seed=seed)
        score, is_terminated = 0.0, False
        while not is_terminated:
            if model:
                action, _ = model.predict(observation, deterministic=True)
            else:
                action = env.action_space.sample(info["action_mask"])
            observation, reward, is_terminated, _, info = env.step(action)
            score += reward
        scores.append(score)
    margin = 1.98 * statistics.stdev(scores) / len(scores) ** 0.5
    print(f"{name}: {statistics.mean(scores):.1f} +- {margin:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a policy, and save it as policy.zip.")
    parser.add_argument("game", choices=GAMES)
    parser.add_argument("--steps", type=int, default=100_000, help="turns to train for")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    trained = train_policy(args.game, args.steps, args.seed)
    trained.save("policy.zip")
    print_mean_score("random", args.game, None)
    print_mean_score("trained", args.game, trained)
