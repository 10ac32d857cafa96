// Package protoshape bounds what a protobuf request can take once it is decoded. A message of two
// bytes takes hundreds, and is decoded before its sender's rights are known.
package protoshape

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	maxMessages = 100_000
	// maxDepth leaves room for the deepest JSON, which takes three messages a level.
	maxDepth = 256
)

// Small is the size up to which a request cannot do harm, and is not looked at.
const Small = 4 << 10

// Check refuses an encoded request of kind's type that is past the limits.
func Check(kind proto.Message, data []byte) error {
	if len(data) <= Small {
		return nil
	}
	switch count, depth := measure(kind.ProtoReflect().Descriptor(), data, 1); {
	case depth > maxDepth:
		return fmt.Errorf("the request is nested too deeply: the limit is %d levels", maxDepth)
	case count > maxMessages:
		return fmt.Errorf("the request has %d messages; the limit is %d, so send it in parts", count, maxMessages)
	}
	return nil
}

// measure counts a message and those within it, and finds the deepest. It leaves syntax to the decoder.
func measure(kind protoreflect.MessageDescriptor, data []byte, level int) (count, depth int) {
	count, depth = 1, level
	for len(data) > 0 && depth <= maxDepth {
		number, form, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if field := kind.Fields().ByNumber(number); field != nil && field.Message() != nil && form == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tag:])
			n, deepest := measure(field.Message(), inner, level+1)
			count, depth = count+n, max(depth, deepest)
		}
		data = data[size:]
	}
	return count, depth
}
