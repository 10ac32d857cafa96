//go:build amd64 || arm64

package pid1

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"
	"strings"
)

// The executable is one segment: its headers, the code, and then data at addresses that the code knows.
const (
	loadAddress = 0x400000
	codeOffset  = 128
	codeBytes   = 640
)

//nolint:unused // the assembly uses them
const (
	// allSignals and noSignals are masks, and candidates is a list of paths. Each ends in a NUL, as does the list.
	allSignals = loadAddress + codeOffset + codeBytes
	noSignals  = allSignals + 8
	candidates = noSignals + 8

	reportFD = ReportFD
)

// entry is never called. It refers to no symbol, so a copy of its code runs anywhere.
func entry() //nolint:unused // code, which is in assembly, takes its address

// code returns the code of entry, and whatever follows that.
func code() *[codeBytes]byte

// Executable returns a static program that runs the first of the paths that it can, with its own arguments and
// environment. It returns nil on a processor that there is no code for.
func Executable(paths []string) []byte {
	data := strings.Repeat("\xff", 8) + strings.Repeat("\x00", 8) + strings.Join(paths, "\x00") + "\x00\x00"
	size := uint64(codeOffset + codeBytes + len(data))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]),
		Version: uint32(elf.EV_CURRENT), Entry: loadAddress + codeOffset, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: loadAddress, Filesz: size, Memsz: size, Align: 1 << 16}
	var file bytes.Buffer
	_ = binary.Write(&file, binary.LittleEndian, header) // a buffer takes any struct of fixed size
	_ = binary.Write(&file, binary.LittleEndian, segment)
	file.Write(make([]byte, codeOffset-file.Len()))
	file.Write(code()[:])
	file.WriteString(data)
	return file.Bytes()
}
