"""Time series: PAA, SAX and shapelets, on the kernels in kernels/series."""
