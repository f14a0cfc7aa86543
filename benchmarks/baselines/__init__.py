"""Each method at its default settings, written once in torch, on the sparse products of DGL, PyG or torch itself.

A baseline starts from our weights and our prepared inputs. From then on it calls none of our kernels.
"""
