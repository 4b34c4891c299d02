"""`pitchspec devices`."""


def devices() -> None:
    """List and test the OpenCL devices. The one that is used by default is marked."""
    import os
    import textwrap

    from pitchspec.device.emulate.emulation import emulates_half
    from pitchspec.device.errors import CannotCheck
    from pitchspec.device.layer.stand_in import built_in_gpus, find_gpu
    from pitchspec.device.runtimes.choice import choose
    from pitchspec.device.sanitizer.backend import Sanitizer
    from pitchspec.device.worker.backend import Worker

    for name in built_in_gpus():
        gpu = find_gpu(name)
        limits = (
            f"{gpu.max_group} work-items, sub-groups of {gpu.lanes}, {gpu.local_memory // 1024} KiB of local memory"
        )
        print(f"  --gpu {name:11} {gpu.name} ({gpu.version[:10]}): {limits}")
    with Worker() as worker:
        found = worker.devices()
    default = choose(found, os.environ.get("PYOPENCL_CTX"))
    for device in found:
        abilities = {
            device.kind: True,
            f"{device.compute_units} compute units": True,
            "half arithmetic": device.half,
            "emulated half": emulates_half(device),
            "sub-groups": any("subgroups" in extension for extension in device.extensions),
            "images": device.images,
            "flushes subnormals": not device.denormals,
        }
        position = "{}:{}".format(*device.position)
        print(f"{'*' if device == default else ' '} {position}  {device.label}")
        print(f"       {', '.join(ability for ability, has in abilities.items() if has)}")
        try:
            with Worker(position, retest=True) as worker:
                worker.require_sound()
        except CannotCheck as error:
            print(textwrap.indent(str(error), " " * 7))
    try:
        with Sanitizer() as sanitizer:
            sanitizer.require_sound()
        print("the sanitizer is ready")
    except CannotCheck as error:
        print(error)
