// Runs an exported detector on a binary PPM photo and writes its map as a PGM:
//   saliency model.pt photo.ppm map.pgm     (TorchScript)
//   saliency model.pt2 photo.ppm map.pgm    (a package written with --compile)
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/script.h>

#include <fstream>
#include <iostream>

static torch::Tensor read_ppm(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int64_t width = 0, height = 0, white = 0;
  file >> magic >> width >> height >> white;
  TORCH_CHECK(file && magic == "P6" && white == 255, path, " is not an 8-bit binary PPM without comments");
  auto pixels = torch::empty({1, height, width, 3}, torch::kUInt8);
  file.ignore().read(static_cast<char*>(pixels.data_ptr()), pixels.numel());
  TORCH_CHECK(file, path, " is truncated");
  return pixels.permute({0, 3, 1, 2}).contiguous() / 255.0;  // (1,3,H,W) RGB in [0,1]
}

static void write_pgm(const torch::Tensor& map, const char* path) {
  auto pixels = (map * 255).round().to(torch::kUInt8).contiguous();
  std::ofstream file(path, std::ios::binary);
  file << "P5\n" << map.size(3) << ' ' << map.size(2) << "\n255\n";
  file.write(static_cast<const char*>(pixels.data_ptr()), pixels.numel()).flush();
  TORCH_CHECK(file, "cannot write ", path);
}

static torch::Tensor detect(const std::string& model, const torch::Tensor& images) {
  c10::InferenceMode inference;
  if (model.ends_with(".pt2")) {
    return torch::inductor::AOTIModelPackageLoader(model).run({images})[0];  // images must be contiguous
  }
  return torch::jit::load(model).forward({images}).toTensor();
}

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: saliency MODEL.pt|MODEL.pt2 PHOTO.ppm MAP.pgm\n";
    return 2;
  }
  try {
    write_pgm(detect(argv[1], read_ppm(argv[2])), argv[3]);
  } catch (const c10::Error& error) {
    std::cerr << error.what_without_backtrace() << '\n';
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
