"""The node grid."""
