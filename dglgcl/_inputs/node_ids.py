from dglgcl._utils.node_ids import *  # noqa: F403
