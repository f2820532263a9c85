"""Train a policy with PPO in NumPy, against itself and its past checkpoints, and save it as a bot.

python examples/train_self_play.py fruit-market trained
cogmatch eval fruit-market trained
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import self_play_bot
from self_play_bot import run_network, sample_actions

from cogmatch.clients.rl import make_vector_env
from cogmatch.engine import GAMES

GAME_COUNT, HIDDEN_SIZE = 64, 64
CHECKPOINT_INTERVAL, CHECKPOINT_SHARE = 10, 0.3
REWARD_SCALE, GAE_LAMBDA = 0.05, 0.8
LEARNING_RATE, MINIBATCH_COUNT, EPOCH_COUNT = 3e-3, 4, 2
CLIP_RANGE, ENTROPY_WEIGHT = 0.2, 0.02


def create_weights(feature_count, action_count, random):
    """The last output is the value."""
    weights = {
        "hidden": random.normal(0, feature_count**-0.5, (feature_count, HIDDEN_SIZE)),
        "hidden_bias": np.zeros(HIDDEN_SIZE),
        "output": np.zeros((HIDDEN_SIZE, action_count + 1)),
        "output_bias": np.zeros(action_count + 1),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def play_episodes(envs, weights, checkpoint, prosociality, random):
    """Play one episode of each game, with `checkpoint` in some seats. Return the other seats' samples."""
    observations, infos = envs.reset(seed=int(random.integers(2**31)))
    is_learner = random.random(envs.action_space.shape) >= CHECKPOINT_SHARE
    is_running, scores, steps = np.ones((envs.num_envs, 1), bool), np.zeros(is_learner.shape), []
    while is_running.any():
        masks = infos["action_mask"]
        _, probabilities, values = run_network(weights, observations, masks)
        probabilities[~is_learner] = run_network(checkpoint, observations[~is_learner], masks[~is_learner])[1]
        actions = sample_actions(probabilities, random)
        next_observations, rewards, terminated, _, infos = envs.step(actions)
        # A game that ends early restarts by itself, and its second episode is left out.
        rewards, values = rewards * is_running, values * is_running
        scores += rewards
        steps.append(
            {
                "is_sample": is_learner & is_running,
                "observations": observations,
                "masks": masks,
                "actions": actions,
                "probabilities": np.take_along_axis(probabilities, actions[..., None], -1)[..., 0],
                "rewards": (1 - prosociality) * rewards + prosociality * rewards.mean(axis=1, keepdims=True),
                "values": values,
            }
        )
        observations, is_running = next_observations, is_running & ~terminated[:, None]

    advantages = next_values = 0
    for step in reversed(steps):
        advantages = REWARD_SCALE * step["rewards"] + next_values - step["values"] + GAE_LAMBDA * advantages
        step["advantages"], next_values = advantages.astype(np.float32), step["values"]
    samples = {name: np.concatenate([step[name][step["is_sample"]] for step in steps]) for name in steps[0]}
    return samples, scores[is_learner].mean()


def compute_gradients(weights, samples):
    """Return the gradients of PPO's clipped objective, plus an entropy bonus, minus the value error."""
    hidden, probabilities, values = run_network(weights, samples["observations"], samples["masks"])
    chosen = np.arange(len(values)), samples["actions"]
    ratios = probabilities[chosen] / samples["probabilities"]
    advantages = (samples["advantages"] - samples["advantages"].mean()) / (samples["advantages"].std() + 1e-8)
    scales = advantages * ratios * (np.sign(advantages) * (ratios - 1) < CLIP_RANGE)
    surprisals = -np.log(probabilities + 1e-12)
    entropies = (probabilities * surprisals).sum(axis=1, keepdims=True)
    logit_gradients = probabilities * (ENTROPY_WEIGHT * (surprisals - entropies) - scales[:, None])
    logit_gradients[chosen] += scales
    value_errors = samples["values"] + samples["advantages"] - values
    output_gradients = np.column_stack([logit_gradients, value_errors]) / len(values)
    hidden_gradients = output_gradients @ weights["output"].T * (1 - hidden**2)
    return {
        "hidden": samples["observations"].T @ hidden_gradients,
        "hidden_bias": hidden_gradients.sum(axis=0),
        "output": hidden.T @ output_gradients,
        "output_bias": output_gradients.sum(axis=0),
    }


def train_policy(game, iteration_count, prosociality, seed):
    random, envs = np.random.default_rng(seed), make_vector_env(game, num_envs=GAME_COUNT)
    weights = create_weights(envs.observation_space.shape[-1], len(envs.action_names), random)
    mean_squares, checkpoints = dict.fromkeys(weights, 1e-4), []
    for iteration in range(iteration_count):
        if iteration % CHECKPOINT_INTERVAL == 0:
            checkpoints.append(dict(weights))
        samples, score = play_episodes(envs, weights, random.choice(checkpoints), prosociality, random)
        if iteration % 50 == 0 or iteration == iteration_count - 1:
            print(f"iteration {iteration + 1}: mean score {score:.1f}", flush=True)
        learning_rate = LEARNING_RATE * (1 - iteration / iteration_count)
        for _ in range(EPOCH_COUNT):
            for indexes in np.array_split(random.permutation(len(samples["actions"])), MINIBATCH_COUNT):
                minibatch = {name: array[indexes] for name, array in samples.items()}
                for name, gradient in compute_gradients(weights, minibatch).items():  # RMSProp
                    mean_squares[name] = 0.99 * mean_squares[name] + 0.01 * gradient**2
                    weights[name] = weights[name] + learning_rate * gradient / (
                        mean_squares[name] ** 0.5 + 1e-8
                    )
    envs.close()
    return weights


def parse_arguments():
    parser = argparse.ArgumentParser(description="Train a policy by self-play, and save it as a bot.")
    parser.add_argument("game", choices=GAMES)
    parser.add_argument("output_directory", type=Path, help="a new directory for bot.py and weights.npz")
    parser.add_argument("--iterations", type=int, default=300, help=f"rounds of {GAME_COUNT} games")
    parser.add_argument("--prosociality", type=float, default=0, help="0 rewards own score, 1 the mean score")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.output_directory.exists():
        parser.error(f"{args.output_directory} already exists")
    return args


if __name__ == "__main__":
    args = parse_arguments()
    args.output_directory.mkdir(parents=True)
    trained = train_policy(args.game, args.iterations, args.prosociality, args.seed)
    np.savez(args.output_directory / "weights.npz", **trained)
    shutil.copyfile(self_play_bot.__file__, args.output_directory / "bot.py")
