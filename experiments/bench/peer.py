"""sentence-transformers' real trainer, set up to do our work: the same batches, head, loss and optimiser.

It does no logging and saves nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import sentence_transformers as st
import torch
from datasets import Dataset
from sentence_transformers.sentence_transformer import losses, modules
from transformers import AutoConfig, PrinterCallback

from experiments.bench import POOLERS, Columns
from experiments.config.schema import Config
from simcse_core.model import lora
from simcse_core.model.dropout import configured_rates
from simcse_core.model.encoder import seeded_head
from simcse_core.seeding import stream_seed


class Peer:
    def __init__(self, config: Config, device: torch.device, max_tokens: int | None = None) -> None:
        """`max_tokens` is where scoring cuts a text, if not at the tokenizer's limit."""
        self.config, self.device = config, device
        pinned = {"revision": config.model.revision, "trust_remote_code": config.model.trust_remote_code}
        rates = configured_rates(AutoConfig.from_pretrained(config.model.name, **pinned))
        settings = pinned | dict.fromkeys(rates, config.dropout.p)
        backbone = modules.Transformer(
            config.model.name, config_kwargs=settings, model_kwargs=pinned, processor_kwargs=pinned
        )
        backbone.tokenizer.pad_token = backbone.tokenizer.pad_token or backbone.tokenizer.eos_token  # GPT-2 has none
        backbone.tokenizer.padding_side = "right"  # padding on the left would shift its positions
        backbone.max_seq_length = max_tokens or backbone.max_seq_length
        width, self._own_limit = backbone.get_embedding_dimension(), backbone.max_seq_length
        head = seeded_head(backbone.auto_model.config, config.seed)
        dense = modules.Dense(width, width, init_weight=head.weight, init_bias=head.bias)
        layers = [backbone, modules.Pooling(width, POOLERS.get(config.model.pooler, "mean")), dense]
        layers = layers[:2] if config.model.head == "none" else layers
        self.without_head = st.SentenceTransformer(modules=layers[:2], device=str(device))
        self.model = st.SentenceTransformer(modules=layers, device=str(device))
        self.model.model_card_data.set_widget_examples = lambda _: None  # it would draw a progress bar
        loss = OneMaskLoss if config.dropout.shared_mask else losses.MultipleNegativesRankingLoss
        self.loss = loss(self.model, scale=1 / config.loss.temperature)

    def encode(self, sentences: Sequence[str], batch_size: int) -> Any:
        """Embed sentences for scoring: with no head, no autocast, and the model's own length limit."""
        self.model.max_seq_length = self._own_limit
        try:
            return self.without_head.encode(sentences, batch_size=batch_size)
        finally:
            self.model.max_seq_length = self.config.train.max_length

    def train(self, batches: Sequence[Columns], callback: Any, scratch: str) -> None:
        config, train = self.config, self.config.train
        self.model.max_seq_length = train.max_length
        if (adapter := config.model.lora).rank:
            backbone, seed = self.model[0].auto_model, stream_seed(config.seed, "lora")
            lora.add(backbone, adapter.rank, adapter.alpha, adapter.targets, seed)
        bounds = list(pairwise(accumulate((len(columns[0]) for columns in batches), initial=0)))

        class InOrder(st.DefaultBatchSampler):
            def __iter__(self) -> Iterator[list[int]]:
                return (list(range(start, stop)) for start, stop in bounds)

            def __len__(self) -> int:
                return len(bounds)

        arguments = st.SentenceTransformerTrainingArguments(
            scratch,
            per_device_train_batch_size=train.batch_size,
            max_steps=len(batches),
            learning_rate=train.lr,
            warmup_steps=train.warmup_steps,
            adam_beta1=train.betas[0],
            adam_beta2=train.betas[1],
            adam_epsilon=train.eps,
            weight_decay=train.weight_decay,
            max_grad_norm=train.max_grad_norm or 0,
            optim="adamw_torch_fused",
            seed=config.seed,
            bf16=config.precision == "bf16",
            fp16=config.precision == "fp16",
            use_cpu=self.device.type == "cpu",
            batch_sampler=InOrder,
            report_to="none",
            logging_strategy="no",
            save_strategy="no",
            disable_tqdm=True,
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # the other loops use one device too
        whole_columns = (list(chain(*parts)) for parts in zip(*batches, strict=True))
        pairs = Dataset.from_dict({f"text{i}": column for i, column in enumerate(whole_columns)})
        trainer = st.SentenceTransformerTrainer(self.model, arguments, pairs, loss=self.loss, callbacks=[callback])
        trainer.remove_callback(PrinterCallback)
        trainer.train()


class OneMaskLoss(losses.MultipleNegativesRankingLoss):
    """The loss under the paper's fixed dropout mask, where one forward pass gives both views."""

    def forward(self, sentence_features: Any, labels: torch.Tensor) -> torch.Tensor:
        z = self.model(next(iter(sentence_features)))["sentence_embedding"]
        return self.compute_loss_from_embeddings([z, z], labels)
