"""The peers that run causal models. Each imports its library only when it is used."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from encoders import openvino_settings
from job import Job

Generate: TypeAlias = Callable[[list[list[int]], int], object]  # greedily adds so many tokens to each prompt


def openvino(job: Job) -> Generate:
    from openvino import Tensor
    from openvino_genai import LLMPipeline, SchedulerConfig

    scheduler = SchedulerConfig()
    scheduler.enable_prefix_caching = False  # or later rounds would not read the prompt
    scheduler.max_num_batched_tokens = job.limit
    pipeline = LLMPipeline(job.conversion, "CPU", scheduler_config=scheduler, **openvino_settings(job))
    return lambda prompts, new: pipeline.generate(
        Tensor(np.array(prompts)), max_new_tokens=new, ignore_eos=True, do_sample=False
    )


def llamacpp(job: Job) -> Generate:
    from llama_cpp import Llama, llama_get_logits_ith

    threads = {"n_threads": job.threads, "n_threads_batch": job.threads}
    model = Llama(str(job.conversion / "model.gguf"), n_ctx=job.limit, flash_attn=True, verbose=False, **threads)

    def generate(prompts: list[list[int]], new: int) -> None:
        (unread,) = prompts
        model.reset()
        for _ in range(new):
            model.eval(unread)
            unread = [int(np.ctypeslib.as_array(llama_get_logits_ith(model.ctx, -1), [model.n_vocab()]).argmax())]

    return generate


GENERATORS = {"openvino": openvino, "llamacpp": llamacpp}


def openvino_perplexity(job: Job) -> Callable[[list[int]], float]:
    from openvino import Core, Model, opset13

    core = Core()
    graph = core.read_model(job.conversion / "openvino_model.xml")
    logs = opset13.log_softmax(graph.get_results()[0].input_value(0), -1)
    scorer = Model([opset13.result(logs)], graph.get_sinks(), graph.get_parameters())
    request = core.compile_model(scorer, "CPU", openvino_settings(job)).create_infer_request()

    def losses(window: list[int]) -> Any:
        ids, places = np.array([window]), np.arange(len(window))
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": places[None]}
        request.reset_state()
        request.infer({**inputs, "beam_idx": np.zeros(1, np.int32)}, share_outputs=True)
        return -request.get_output_tensor().data[0, places[:-1], window[1:]]

    def perplexity(ids: list[int]) -> float:
        windows = [ids[start : start + job.limit] for start in range(0, len(ids), job.limit)]
        return float(np.exp(np.concatenate([losses(window) for window in windows]).mean()))

    return perplexity
