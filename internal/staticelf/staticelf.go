// Package staticelf wraps a few machine instructions as a Linux executable that needs no library.
package staticelf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"
)

// The executable is one segment: its headers, and then its content.
const (
	loadAddress   = 0x400000
	contentOffset = 128
	// ContentAddress is where the content is loaded, and where it begins to run.
	ContentAddress = loadAddress + contentOffset
)

// Wrap returns an executable for this processor, which is amd64 or arm64. The content can be read and run, but not written.
func Wrap(content []byte) []byte {
	size := uint64(contentOffset + len(content))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]),
		Version: uint32(elf.EV_CURRENT), Entry: ContentAddress, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: loadAddress, Filesz: size, Memsz: size, Align: 1 << 16}
	var file bytes.Buffer
	_ = binary.Write(&file, binary.LittleEndian, header) // a buffer takes any struct of fixed size
	_ = binary.Write(&file, binary.LittleEndian, segment)
	file.Write(make([]byte, contentOffset-file.Len()))
	file.Write(content)
	return file.Bytes()
}
