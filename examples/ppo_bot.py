"""Plays the policy.zip that train_ppo.py saved in the current directory."""

import sys
from pathlib import Path

import torch
from stable_baselines3 import PPO

from cogmatch.clients.rl import as_bot

if not Path("policy.zip").exists():
    sys.exit("There is no policy.zip in this directory: run train_ppo.py first.")

torch.set_num_threads(1)
model = PPO.load("policy.zip")
bot = as_bot(lambda observation, mask: model.predict(observation, deterministic=True)[0])
