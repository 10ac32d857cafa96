package httpapi

import (
	"bytes"
	"encoding/json"
)

// partBytes is where content begins another part.
const partBytes = 256 << 10

// content is a body in parts, since one slice would be copied again and again as it grew.
type content [][]byte

func (c *content) Write(data []byte) (int, error) {
	if last := len(*c) - 1; last >= 0 && len((*c)[last])+len(data) <= partBytes {
		(*c)[last] = append((*c)[last], data...)
	} else if len(data) > 0 {
		*c = append(*c, bytes.Clone(data))
	}
	return len(data), nil
}

func (c content) size() (bytes int) {
	for _, part := range c {
		bytes += len(part)
	}
	return bytes
}

// jsonOf encodes a value. Only a pretty one ends in a line break, since clients compare a write's answer with "true".
func jsonOf[T any](value T, pretty bool) (content, error) {
	if !pretty {
		data, err := json.Marshal(value)
		return content{data}, err
	}
	data, err := json.MarshalIndent(value, "", indent)
	return content{append(data, '\n')}, err
}

const indent = "    "

// jsonOfList gives the same bytes as jsonOf, and never holds more than one item's twice.
func jsonOfList[T any](items []T, pretty bool) (body content, _ error) {
	if len(items) == 0 {
		return jsonOf(items, pretty)
	}
	var item bytes.Buffer
	encoder, before, between, after := json.NewEncoder(&item), "[", ",", "]"
	if pretty {
		encoder.SetIndent(indent, indent)
		before, between, after = "[\n"+indent, ",\n"+indent, "\n]\n"
	}
	for i := range items {
		item.Reset()
		item.WriteString(before)
		if err := encoder.Encode(&items[i]); err != nil {
			return nil, err
		}
		_, _ = body.Write(item.Bytes()[:item.Len()-1]) // it cannot fail
		before = between
	}
	_, _ = body.Write([]byte(after))
	return body, nil
}
