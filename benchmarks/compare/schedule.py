"""Runs an experiment's probes in turn, so that the machine's moods reach all of them alike."""

from .probes import Ucx


def _turns(experiment, libfabrics):
    """Each probe, with the libfabrics that its run counts for. UCX runs once, between them."""
    own = [probe for probe in experiment.probes if not isinstance(probe, Ucx)]
    turns = [(probe, [libfabric]) for libfabric in libfabrics for probe in own]
    shared = [(probe, libfabrics) for probe in experiment.probes if isinstance(probe, Ucx)]
    return turns[: len(own)] + shared + turns[len(own) :]


def run_experiment(experiment, workbench, rounds):
    """Returns {libfabric version: {probe name: [figures of each round]}}."""
    runs = {libfabric.version: {} for libfabric in workbench.libfabrics}
    turns = _turns(experiment, workbench.libfabrics)
    for _ in range(rounds):
        for probe, libfabrics in turns:
            figures = probe.measure(workbench, libfabrics[0])
            for libfabric in libfabrics:
                runs[libfabric.version].setdefault(probe.name, []).append(figures)
        turns.reverse()
    return runs
