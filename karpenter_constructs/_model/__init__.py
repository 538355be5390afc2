"""What Karpenter objects, releases and instance types are. Nothing here reads a user's file."""
