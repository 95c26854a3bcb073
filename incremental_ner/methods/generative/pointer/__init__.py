"""GenCNER: a BART that points at entities. Importing any part of it registers the model with transformers."""

from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM

from .config import PointerBartConfig
from .modeling import PointerBartForEntityTriplets

AutoConfig.register(PointerBartConfig.model_type, PointerBartConfig)
AutoModel.register(PointerBartConfig, PointerBartForEntityTriplets)
AutoModelForSeq2SeqLM.register(PointerBartConfig, PointerBartForEntityTriplets)
