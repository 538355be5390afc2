"""The model of KarpenterNodePools: its objects, assembled, completed and checked."""
