"""Widgets that draw and tune any kernel. Each works out a scene in Python, which `drawing.js`
paints in the browser and `snapshot.py` paints for a saved notebook.
"""

from gpulab.workbook.widgets.accesses import view_accesses
from gpulab.workbook.widgets.launches import explore_launch
from gpulab.workbook.widgets.tuning import tuner

__all__ = ["explore_launch", "tuner", "view_accesses"]
