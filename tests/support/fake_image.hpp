// Reads what the fake driver needs from a real cubin or PTX: each kernel's parameters and limits.
#pragma once

#include <elf.h>

#include <cstring>
#include <map>
#include <regex>
#include <string>
#include <vector>

struct KernelInfo {
  struct Parameter {
    size_t offset, size;
  };
  std::vector<Parameter> parameters;
  int max_threads = 1024;
  int static_shared = 0;
};

struct Image {
  bool is_ptx;
  int arch;  // 90 for sm_90
  std::map<std::string, KernelInfo> kernels;

  bool runs_on(int card) const { return arch <= card && (is_ptx || arch / 10 == card / 10); }
};

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// A section ".nv.info.KERNEL" is a run of records: format, attribute, 16 bits, maybe a payload.
inline void read_attributes(const char* at, const char* end, KernelInfo& kernel) {
  constexpr char kHasPayload = 0x04, kMaxThreads = 0x05, kParameter = 0x17;
  while (at < end) {
    const char* payload = at + 4;
    if (at[1] == kParameter) {
      const size_t index = read_at<uint16_t>(payload + 4);
      if (index >= kernel.parameters.size()) kernel.parameters.resize(index + 1);
      kernel.parameters[index] = {read_at<uint16_t>(payload + 6),
                                  read_at<uint32_t>(payload + 8) >> 18};
    } else if (at[1] == kMaxThreads) {
      kernel.max_threads =
          read_at<int>(payload) * read_at<int>(payload + 4) * read_at<int>(payload + 8);
    }
    at = payload + (at[0] == kHasPayload ? read_at<uint16_t>(at + 2) : 0);
  }
}

inline Image read_cubin(const char* bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes);
  const auto section = [&](int i) {
    return read_at<Elf64_Shdr>(bytes + header.e_shoff + i * header.e_shentsize);
  };
  const bool old_layout = header.e_ident[EI_ABIVERSION] < 8;  // CUDA 12's, up to sm_90
  Image image{false, int(header.e_flags >> (old_layout ? 0 : 8) & 0xff), {}};
  // From sm_90 on, the section also counts the kilobyte that the system reserves.
  const size_t reserved = image.arch >= 90 ? 1024 : 0;
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr s = section(i);
    const std::string name = bytes + section(header.e_shstrndx).sh_offset + s.sh_name;
    if (name.starts_with(".nv.info.")) {
      const char* start = bytes + s.sh_offset;
      read_attributes(start, start + s.sh_size, image.kernels[name.substr(9)]);
    } else if (name.starts_with(".nv.shared.") && s.sh_size > reserved) {
      image.kernels[name.substr(11)].static_shared = s.sh_size - reserved;
    }
  }
  return image;
}

inline Image read_ptx(const char* text) {
  Image image{true, std::atoi(std::strstr(text, ".target sm_") + 11), {}};
  const std::regex declaration(R"(\.[bsuf](\d+) [^,\[]*(?:\[(\d+)\])?)");
  for (const char* at = text; (at = std::strstr(at, ".entry ")); ++at) {
    const char* open = std::strchr(at, '(');
    KernelInfo& kernel = image.kernels[std::string(at + 7, open)];
    size_t offset = 0;
    for (std::cregex_iterator m(open, std::strchr(open, ')'), declaration), end; m != end; ++m) {
      const size_t size = (*m)[2].matched ? std::stoi((*m)[2]) : std::stoi((*m)[1]) / 8;
      offset = (offset + size - 1) / size * size;
      kernel.parameters.push_back({offset, size});
      offset += size;
    }
  }
  return image;
}

inline Image read_image(const char* bytes) {
  return std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? read_cubin(bytes) : read_ptx(bytes);
}
