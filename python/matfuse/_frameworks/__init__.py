"""Computing with arrays that PyTorch or JAX tracks. Each is imported when such an array is met."""
