package store

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
)

// Executable is what an ELF file needs in order to run.
type Executable struct {
	// Architecture is spelled as in Go and in images.
	Architecture string
	// Loader is empty for a static binary.
	Loader    string
	Libraries []string
	// RunPath lists the directories that it looks in first for its libraries.
	RunPath []string
}

// Inspect reads a 64-bit ELF file as the kernel and the loader do, by its segments alone. Packagers
// that patch binaries leave sections behind that debug/elf refuses.
func Inspect(path string) (Executable, error) {
	file, err := os.Open(path)
	if err != nil {
		return Executable{}, err
	}
	defer file.Close()
	f, err := elf.NewFile(withoutSections{file})
	if err != nil {
		return Executable{}, err
	}
	if f.Class != elf.ELFCLASS64 {
		return Executable{}, errors.New("not a 64-bit binary")
	}
	known := map[elf.Machine]string{
		elf.EM_X86_64:  "amd64",
		elf.EM_AARCH64: "arm64",
		elf.EM_PPC64:   "ppc64le",
		elf.EM_S390:    "s390x",
	}
	info := Executable{Architecture: known[f.Machine]}
	if info.Architecture == "" {
		info.Architecture = strings.ToLower(strings.TrimPrefix(f.Machine.String(), "EM_"))
	}
	dynamic := map[elf.DynTag][]uint64{}
	for _, segment := range f.Progs {
		switch segment.Type {
		case elf.PT_INTERP:
			info.Loader = textAt(segment, 0)
		case elf.PT_DYNAMIC:
			var entry elf.Dyn64
			for r := io.LimitReader(segment.Open(), 1<<16); binary.Read(r, f.ByteOrder, &entry) == nil && entry.Tag != 0; {
				dynamic[elf.DynTag(entry.Tag)] = append(dynamic[elf.DynTag(entry.Tag)], entry.Val)
			}
		}
	}
	for _, segment := range f.Progs {
		table := dynamic[elf.DT_STRTAB]
		if segment.Type != elf.PT_LOAD || len(table) == 0 || table[0]-segment.Vaddr >= segment.Filesz {
			continue
		}
		for _, offset := range dynamic[elf.DT_NEEDED] {
			info.Libraries = append(info.Libraries, textAt(segment, table[0]-segment.Vaddr+offset))
		}
		for _, offset := range append(dynamic[elf.DT_RUNPATH], dynamic[elf.DT_RPATH]...) {
			info.RunPath = append(info.RunPath, strings.Split(textAt(segment, table[0]-segment.Vaddr+offset), ":")...)
		}
	}
	return info, nil
}

func textAt(segment *elf.Prog, offset uint64) string {
	buffer := make([]byte, 4096)
	_, _ = segment.ReadAt(buffer, int64(offset)) // what could not be read stays zero
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

// withoutSections blanks the fields of the ELF header that lead to the section table.
type withoutSections struct{ io.ReaderAt }

func (w withoutSections) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	for at := offset; at < min(offset+int64(n), 64); at++ {
		if 40 <= at && at < 48 || at >= 60 {
			p[at-offset] = 0
		}
	}
	return n, err
}
