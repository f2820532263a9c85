"""A policy network in NumPy. train_self_play.py saves a copy of this file as bot.py, beside its weights."""

from functools import cache
from pathlib import Path

import numpy as np

from cogmatch.clients.rl import as_bot


def run_network(weights, observations, masks):
    """Return the hidden layer, each action's probability and the value, for each observation."""
    hidden = np.tanh(observations @ weights["hidden"] + weights["hidden_bias"])
    outputs = hidden @ weights["output"] + weights["output_bias"]
    logits = np.where(masks, outputs[..., :-1], -np.inf)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return hidden, odds / odds.sum(axis=-1, keepdims=True), outputs[..., -1]


def sample_actions(probabilities, random):
    cumulative = probabilities.cumsum(axis=-1)
    thresholds = random.random((*cumulative.shape[:-1], 1)) * cumulative[..., -1:]
    return (cumulative > thresholds).argmax(axis=-1)


@cache
def load_weights():
    with np.load(Path(__file__).with_name("weights.npz")) as archive:
        return dict(archive)


def choose_action(observation, mask):
    """cogmatch seeds `np.random` for each match."""
    return sample_actions(run_network(load_weights(), observation, mask)[1], np.random)


bot = as_bot(choose_action)
