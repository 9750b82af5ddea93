"""Train a DQN trading agent wholly on the GPU."""
