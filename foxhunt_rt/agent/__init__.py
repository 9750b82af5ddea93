"""Collector, replay, trainer, evaluator and checkpoint, written once against `ops`."""
