"""Access to Mesa's internals, which a model with a fixed number of steps needs."""

import inspect
from collections.abc import Callable
from typing import Protocol

import mesa

_DEFAULT_MAX_STEPS = 1000


class _RunnableModel(Protocol):
    def step(self) -> None: ...
    def run_model(self, progress: bool | None = None) -> None: ...


def has_scheduled_events(model: mesa.Model) -> bool:
    """Return whether the event list contains an event other than the next step."""
    return len(model._event_list) > 1


def has_observers(model: mesa.Model) -> bool:
    """Return whether anything observes the model's signals. Observers run in every step."""
    return any(model.subscribers.values())


def restore_schedule(model: mesa.Model) -> None:
    """Reschedule the next step if an exception, such as KeyboardInterrupt, dropped it."""
    if not len(model._event_list):
        model._default_schedule._schedule_next(model.time + 1)


def run_steps(model: mesa.Model, max_count: int) -> None:
    """Run 1 to `max_count` steps. While no other event is scheduled, skip the slow event list."""
    events, schedule = model._event_list, model._default_schedule
    is_step_next = schedule._current_event in events and model.time == model.steps
    if has_scheduled_events(model) or not is_step_next:
        model.step()
        return
    events.clear()
    try:
        for _ in range(max_count):
            model.time += 1
            model._do_step()
            if len(events) or not model.running:
                break
    finally:
        schedule._schedule_next(model.time + 1)
    model._advance_time(model.time)  # runs the events that the last step scheduled for now


def finish_if_batch_run(model: _RunnableModel, remaining_steps: int) -> None:
    """If `mesa.batch_run` is constructing `model`, make its first `step()` complete the run.

    By default `batch_run` stops after 1,000 steps, and does not pass that limit to the model.
    Any other `max_steps` is respected.
    """
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "mesa.batchrunner":
        frame = frame.f_back
    # Ignore a nested model that an agent or a reporter constructs during the batch run.
    if frame is None or "model" in frame.f_locals:
        return
    max_steps = frame.f_locals.get("max_steps", _DEFAULT_MAX_STEPS)
    if max_steps == _DEFAULT_MAX_STEPS or max_steps >= remaining_steps:
        model.step = _RunToCompletion(model, model.step)  # type: ignore[method-assign]


class _RunToCompletion:
    def __init__(self, model: _RunnableModel, step: Callable[[], None]) -> None:
        self._model, self._step = model, step

    def __call__(self) -> None:
        model = self._model
        if model.step is not self:  # a subclass has wrapped it again
            self._step()
        else:
            model.step = self._step  # type: ignore[method-assign]
            model.run_model(progress=False)
