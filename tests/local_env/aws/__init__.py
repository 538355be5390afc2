"""A stand-in for AWS: moto, with what it lacks for EKS filled in."""
