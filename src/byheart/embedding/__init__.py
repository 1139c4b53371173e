"""Text to vectors, on this machine. The runtime is imported only when a model is loaded."""

from byheart.embedding.encoder import Encoded, Encoder, Scorer
from byheart.embedding.model import Model, Reranker

__all__ = ["Encoded", "Encoder", "Model", "Reranker", "Scorer"]
