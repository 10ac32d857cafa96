package protoshape

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestCheck(t *testing.T) {
	wide := func(messages int) *structpb.ListValue {
		return &structpb.ListValue{Values: make([]*structpb.Value, messages-1)}
	}
	deep := func(levels int) *structpb.ListValue {
		list := &structpb.ListValue{Values: []*structpb.Value{structpb.NewStringValue(strings.Repeat("x", Small))}}
		for range levels/2 - 1 {
			list = &structpb.ListValue{Values: []*structpb.Value{structpb.NewListValue(list)}}
		}
		return list
	}
	for sent, want := range map[*structpb.ListValue]string{
		wide(maxMessages): "<nil>", wide(maxMessages + 1): "100001 messages", deep(maxDepth): "<nil>", deep(maxDepth + 2): "too deeply",
	} {
		data, err := proto.Marshal(sent)
		testutil.Must(t, err)
		if err := Check(sent, data); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes: got %v, want %s", len(data), err, want)
		}
	}
}
