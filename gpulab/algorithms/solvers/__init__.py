"""Linear systems: least squares by QR, and positive definite ones by Cholesky."""
