"""Loaded kernels and their checked launches."""

cimport cython
from cuda.bindings cimport cydriver as cu
from libc.stdint cimport uintptr_t

from foxhunt_rt.runtime._capture cimport Capture
from foxhunt_rt.runtime._context cimport Context, Resource
from foxhunt_rt.runtime._disposal cimport MODULE
from foxhunt_rt.runtime._driver cimport check, debugging, suspect_kernel
from foxhunt_rt.runtime._launch_config cimport LaunchConfig
from foxhunt_rt.runtime._parameter cimport Parameter, Slot
from foxhunt_rt.runtime._slice cimport note_step
from foxhunt_rt.runtime._stream cimport Stream

from threading import Lock

cdef object running_alone = Lock()


cdef enum:
    MAX_PARAMETERS = 512  # 4 KiB of pointers; a launch packs its arguments on the stack


cdef dict load_module(Context context, str file_name, bytes image, dict signatures):
    """Load a cubin or PTX, and return its kernels by name."""
    cdef Resource module = Resource.__new__(Resource)
    cdef const char* data = image  # bytes end in the NUL that PTX needs
    cdef cu.CUmodule handle
    cdef cu.CUresult status
    context.bind_outside_capture("load kernels")
    with nogil:
        status = cu.cuModuleLoadData(&handle, data)
    check(status, f"loading {file_name}")
    module.own(context, MODULE, <uintptr_t>handle)
    return {name: Kernel.find(module, handle, name, signatures[name]) for name in signatures}


cdef cu.CUresult launch_early(
    cu.CUfunction function, LaunchConfig config, cu.CUstream stream, void** arguments
) except? cu.CUDA_ERROR_NOT_FOUND nogil:
    cdef cu.CUlaunchAttribute attribute
    cdef cu.CUlaunchConfig launch
    attribute.id = cu.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    launch.gridDimX, launch.blockDimX = config.blocks.x, config.threads.x
    launch.gridDimY, launch.blockDimY = config.blocks.y, config.threads.y
    launch.gridDimZ, launch.blockDimZ = config.blocks.z, config.threads.z
    launch.sharedMemBytes, launch.hStream = config.shared_bytes, stream
    launch.attrs, launch.numAttrs = &attribute, 1
    return cu.cuLaunchKernelEx(&launch, function, arguments, NULL)


@cython.final
@cython.no_gc
cdef class Kernel:
    """A function on a GPU that knows its C++ signature. Made by `Device.load`."""

    def __init__(self):
        raise TypeError("a Kernel cannot be constructed directly: use Device.load")

    @staticmethod
    cdef Kernel find(Resource module, cu.CUmodule handle, str name, list declared):
        if len(declared) > MAX_PARAMETERS:
            raise ValueError(f"kernel {name} has more than {MAX_PARAMETERS} parameters")
        cdef Kernel kernel = Kernel.__new__(Kernel)
        cdef bytes encoded = name.encode()
        cdef const char* symbol = encoded
        cdef cu.CUresult status
        kernel.name = name
        kernel.module = module
        kernel.parameters = tuple([Parameter(name, parameter) for parameter in declared])
        with nogil:
            status = cu.cuModuleGetFunction(&kernel.handle, handle, symbol)
        check(status, f"finding kernel {name}")
        kernel._check_layout()
        kernel._read_limits()
        return kernel

    def __repr__(self):
        names = ", ".join([(<Parameter>parameter).name for parameter in self.parameters])
        return f"<Kernel {self.name}({names})>"

    @cython.binding(False)  # under the stable ABI, a bound function copies its arguments twice more
    def launch(self, LaunchConfig config not None, Stream stream not None, *args):
        """launch($self, /, config, stream, *args)\n--\n
        Check `args` against the signature, and queue the kernel on `stream`.
        """
        cdef Slot[MAX_PARAMETERS] slots
        cdef (void*)[MAX_PARAMETERS] addresses
        cdef list held = []
        cdef Py_ssize_t i

        if len(args) != len(self.parameters):
            raise TypeError(f"{self!r} takes {len(self.parameters)} arguments, not {len(args)}")
        if stream.context is not self.module.context:
            raise ValueError(
                f"kernel {self.name} is on GPU {self.module.context.ordinal}, "
                f"and the stream on GPU {stream.context.ordinal}"
            )
        self._check_config(config)
        for i in range(len(args)):
            (<Parameter>self.parameters[i]).pack(args[i], &slots[i], stream, held)
            addresses[i] = &slots[i]

        cdef Capture capture = stream.current_capture()
        if capture is not None:
            capture.kernels.add(self)
            note_step(stream, Kernel.launch, (self, config), args)
        if debugging and capture is None:
            self._run_alone(config, stream, addresses)
        else:
            self._enqueue(config, stream, addresses)

    cdef int _enqueue(self, LaunchConfig config, Stream stream, void** arguments) except -1:
        cdef cu.CUresult status
        stream.context.bind()
        with nogil:
            if config.early_start:
                status = launch_early(self.handle, config, stream.handle, arguments)
            else:
                status = cu.cuLaunchKernel(
                    self.handle,
                    config.blocks.x, config.blocks.y, config.blocks.z,
                    config.threads.x, config.threads.y, config.threads.z,
                    config.shared_bytes, stream.handle, arguments, NULL,
                )
        if status != cu.CUDA_SUCCESS:  # so that the message is only built when it is needed
            check(status, f"launching kernel {self.name}")
        return 0

    cdef int _run_alone(self, LaunchConfig config, Stream stream, void** arguments) except -1:
        """A fault fails every stream at once, so only a kernel that ran alone can be blamed."""
        cdef cu.CUresult status
        stream.bind_outside_capture("wait for a launch, as FOXHUNT_DEBUG_LAUNCHES asks,")
        with running_alone:
            stream.synchronize()  # an earlier fault is not this kernel's
            suspect_kernel(self.name)
            self._enqueue(config, stream, arguments)
            with nogil:
                status = cu.cuStreamSynchronize(stream.handle)
            check(status, f"running kernel {self.name} with {config}")
            suspect_kernel(None)
        return 0

    cdef int _check_layout(self) except -1:
        """Catch a manifest that does not belong to the image.

        The driver can only be asked for the count by failing a call, which compute-sanitizer
        reports as an error, so this looks no further than the manifest's last parameter.
        """
        cdef Parameter parameter
        cdef size_t offset = 0, size = 0, expected = 0
        for i, parameter in enumerate(self.parameters):
            expected += (parameter.size - expected % parameter.size) % parameter.size
            status = cu.cuFuncGetParamInfo(self.handle, i, &offset, &size)
            check(status, f"finding {parameter.label}")
            if offset != expected or size != parameter.size:
                raise ValueError(
                    f"the manifest and the compiled code disagree on {parameter.label}: "
                    "build the kernels again"
                )
            expected += size
        return 0

    cdef int _read_limits(self) except -1:
        """Opt in to all the card's shared memory once. A launch still takes only what it asks."""
        # Not the card's version: a new card may run old PTX, which has no way to wait.
        self.can_start_early = self._attribute(cu.CU_FUNC_ATTRIBUTE_PTX_VERSION) >= 90
        self.max_threads = self._attribute(cu.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        self.max_shared_bytes = (
            self.module.context.attribute(cu.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
            - self._attribute(cu.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        )
        cdef cu.CUresult status = cu.cuFuncSetAttribute(
            self.handle, cu.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, self.max_shared_bytes
        )
        return check(status, f"configuring kernel {self.name}")

    cdef int _attribute(self, cu.CUfunction_attribute which) except? -1:
        cdef int value = 0
        check(cu.cuFuncGetAttribute(&value, which, self.handle), f"querying kernel {self.name}")
        return value

    cdef int _check_config(self, LaunchConfig config) except -1:
        cdef unsigned threads = config.threads.x * config.threads.y * config.threads.z
        if threads > self.max_threads:
            raise ValueError(
                f"kernel {self.name} allows {self.max_threads} threads a block, not {threads}"
            )
        if config.shared_bytes > self.max_shared_bytes:
            raise ValueError(
                f"kernel {self.name} can have {self.max_shared_bytes} bytes of dynamic shared "
                f"memory on this card, not {config.shared_bytes}"
            )
        if config.early_start and not self.can_start_early:
            raise ValueError(f"kernel {self.name} can start early only if built for sm_90 or later")
        return 0
