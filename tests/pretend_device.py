"""A device that is not there. Tensors stay in main memory, but follow the rules of an accelerator's.

Those rules: they mix with no tensor of the CPU, they give no numpy array, and on `mps` they are never float64 and are
pooled adaptively only in equal windows.
"""

import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "reshape_as", "backward"}


class PretendDevice(TorchFunctionMode):
    def __init__(self, name="mps"):
        super().__init__()
        self.device, self._storages = torch.device(name, 0), weakref.WeakSet()

    def holds(self, tensor):
        if not isinstance(tensor, torch.Tensor) or tensor.is_sparse:
            return False
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage() in self._storages

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu") and self.holds(args[0]):
            return self.device if function.__self__.__name__ == "device" else False
        if name in ("to", "cpu", "type_as"):
            with torch._C.DisableTorchFunction():  # a lazy parameter forbids most calls
                return self._moved(name, args, kwargs)
        given = tree_leaves(args[0] if name == "__deepcopy__" else (args, kwargs))
        tensors = [leaf for leaf in given if isinstance(leaf, torch.Tensor)]
        there = any(map(self.holds, tensors))
        if there and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        if there and name == "numpy":
            return function(*args, **kwargs).copy()
        if there and name not in _CROSSING:
            self._check(name, args, tensors)
        if name == "_parse_to":
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            there, kwargs["device"] = self._is_named(kwargs["device"]), "cpu"
            result = function(*args, **kwargs)
            if name == "as_tensor" and self.holds(result) != there:
                result = result.clone()
        else:
            result = function(*args, **kwargs)
        return self._placed(result) if there and name != "copy_" else result

    def _check(self, name, args, tensors):
        is_pooled = name == "adaptive_avg_pool2d" and self.device.type == "mps"
        if is_pooled and (torch.tensor(args[0].shape[-2:]) % torch.tensor(args[1])).any():
            raise RuntimeError("adaptive pooling on MPS: input sizes must be divisible by output sizes")
        if name in ("__getitem__", "__setitem__") and self.holds(args[0]):  # an index may be on the CPU
            fancy = any(isinstance(part, torch.Tensor | list) for part in tree_leaves(args[1]))
            tensors = [value for value in args[2:] if fancy and isinstance(value, torch.Tensor)]
        elif name == "__setitem__" and not any(map(self.holds, tree_leaves(args[1]))):
            return
        if any(not self.holds(tensor) and (tensor.ndim or name in ("stack", "cat")) for tensor in tensors):
            raise RuntimeError(f"{name}: expected all tensors on one device, but found {self.device} and cpu")

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        other = next((value for value in (*rest, *kwargs.values()) if isinstance(value, torch.Tensor)), None)
        device, dtype, _, layout = (
            ("cpu", None, None, None) if name == "cpu" else torch._C._nn._parse_to(*rest, **kwargs)
        )
        there = self.holds(other) if other is not None else self._is_named(device) if device else self.holds(tensor)
        result = tensor.to(dtype or tensor.dtype, memory_format=layout or torch.preserve_format)
        if there != self.holds(tensor) and not torch.nn.parameter.is_lazy(tensor):
            result = result.clone()
        return self._placed(result) if there else result

    def _is_named(self, device):
        return torch.device(device).type == self.device.type

    def _placed(self, result):
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and not tensor.is_sparse:
                if tensor.dtype == torch.float64 and self.device.type == "mps":
                    raise TypeError("the MPS framework doesn't support float64")
                with torch._C.DisableTorchFunction():
                    self._storages.add(tensor.untyped_storage())
        return result


class CountingDevice(PretendDevice):
    operations = reads = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if name != "__get__" and args and self.holds(args[0]):
            self.operations += 1
            self.reads += name in ("numpy", "cpu", "item", "tolist", "__bool__", "__int__", "__float__", "nonzero")
        return super().__torch_function__(function, types, args, kwargs)
