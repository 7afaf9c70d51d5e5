"""Exercises that check themselves. docs/teaching.md shows how to write one."""

from gpulab.workbook.errors import CheckFailed
from gpulab.workbook.exercises.budgets import Budget
from gpulab.workbook.exercises.cases import Call, Launch, Out
from gpulab.workbook.exercises.exercise import Exercise, exercise
from gpulab.workbook.exercises.programs import Run

__all__ = ["Budget", "Call", "CheckFailed", "Exercise", "Launch", "Out", "Run", "exercise"]
