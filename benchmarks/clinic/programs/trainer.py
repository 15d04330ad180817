"""A transformers Trainer, which saves checkpoints and deletes the older ones."""

import torch
import transformers

transformers.set_seed(0)
sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 99}
model = transformers.BertForSequenceClassification(transformers.BertConfig(**sizes))
rows = [{"input_ids": torch.randint(99, (16,)), "labels": n % 2} for n in range(256)]
options = transformers.TrainingArguments(
    "out", num_train_epochs=1, save_steps=10, save_total_limit=2, logging_steps=10, use_cpu=True
)
trainer = transformers.Trainer(model, options, train_dataset=rows)
trainer.train()
trainer.save_model()
