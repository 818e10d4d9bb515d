"""The recipe for Spack 1.0 and later. docs/install.md shows its use."""

from pathlib import Path

from spack.package import conflicts, depends_on, license, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage


class Prong(CMakePackage, CudaPackage, ROCmPackage):
    """Stages shuffled, augmented image batches in HDF5 from many nodes, with torchvision's
    pixels."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[4].as_uri()

    license("Apache-2.0")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("cxx", type="build", when="+rocm")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("random123", type="build")
    depends_on("xxhash@0.8:", type="build")

    depends_on("mpi@3:", type=("build", "link", "run"))
    depends_on("hdf5@1.10.7: +mpi")
    depends_on("hwloc@2:")
    depends_on("giflib@5:")
    depends_on("jansson")
    depends_on("libarchive")
    depends_on("libdeflate")
    depends_on("libjpeg-turbo@2.1:")
    depends_on("libpng")
    depends_on("libtiff")
    depends_on("libwebp +libwebpdemux")
    depends_on("libyaml")
    depends_on("snappy")
    depends_on("zlib-api")
    depends_on("zstd")

    conflicts("cuda_arch=none", when="+cuda", msg="name your GPUs, as with cuda_arch=80")
    conflicts("platform=darwin", msg="Prong runs on Linux")
    conflicts("platform=windows", msg="Prong runs on Linux")

    # Quoted, because Spack runs on Python 3.6, where list takes no subscript.
    def cmake_args(self) -> "list[str]":
        spec = self.spec
        arguments = [
            self.define("MPI_C_COMPILER", spec["mpi"].mpicc),
            self.define("HDF5_ROOT", spec["hdf5"].prefix),
            self.define_from_variant("PRONG_CUDA", "cuda"),
            self.define_from_variant("PRONG_HIP", "rocm"),
        ]
        if spec.satisfies("+cuda"):
            arguments += [
                self.define("PRONG_NVCC", spec["cuda"].prefix.bin.nvcc),
                self.define("PRONG_CUDA_ARCHITECTURES", spec.variants["cuda_arch"].value),
            ]
        if spec.satisfies("+rocm"):
            arguments += [
                self.define("PRONG_HIPCC", spec["hip"].hipcc),
                self.define("PRONG_HIP_ARCHITECTURES", spec.variants["amdgpu_target"].value),
            ]
        return arguments
