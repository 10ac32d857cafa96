//go:build interop

package ipc_test

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"regexp"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// readDescriptor returns the .proto file from which a Java class was generated. The
// class holds it as consecutive string constants, one character to a byte.
func readDescriptor(t *testing.T, jar fs.FS, class string) *descriptorpb.FileDescriptorProto {
	const fullPiece = 16000
	firstPiece := regexp.MustCompile(`(?s)^\n.\w+\.proto\x12`)
	content, err := fs.ReadFile(jar, class+".class")
	must(t, err)
	var encoded []byte
	for _, constant := range stringConstants(content) {
		piece := latin1(constant)
		if encoded == nil && !firstPiece.Match(piece) {
			continue
		}
		if encoded = append(encoded, piece...); len(piece) < fullPiece {
			break
		}
	}
	file := &descriptorpb.FileDescriptorProto{}
	if err := proto.Unmarshal(encoded, file); err != nil || file.Name == nil {
		t.Fatalf("%s holds no descriptor (error: %v)", class, err)
	}
	return file
}

// stringConstants walks a class's constant pool, as section 4.4 of the JVM's specification lays it out.
func stringConstants(class []byte) (constants [][]byte) {
	const tagText, tagLong, tagDouble = 1, 5, 6
	sizes := map[byte]int{3: 4, 4: 4, tagLong: 8, tagDouble: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4}
	pool := class[10:]
	for left := int(binary.BigEndian.Uint16(class[8:])) - 1; left > 0; left-- {
		tag, entry := pool[0], pool[1:]
		size := sizes[tag]
		switch tag {
		case tagText:
			size = 2 + int(binary.BigEndian.Uint16(entry))
			constants = append(constants, entry[2:size])
		case tagLong, tagDouble:
			left-- // these count twice
		}
		pool = entry[size:]
	}
	return constants
}

// latin1 decodes Java's variant of UTF-8, which spends two bytes on a zero.
func latin1(text []byte) (decoded []byte) {
	for _, r := range string(bytes.ReplaceAll(text, []byte{0xc0, 0x80}, []byte{0})) {
		decoded = append(decoded, byte(r))
	}
	return decoded
}
