package hcl1

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var endsInComma, startsClosing = regexp.MustCompile(`,\s*$`), regexp.MustCompile(`^\s*[]}]`)

// jsonReader keeps lines and repeated keys, which decoding into a map would lose.
type jsonReader struct {
	*json.Decoder
	text []byte
	// line is that of the byte at offset.
	line   int
	offset int64
}

func parseJSON(text []byte) (Value, error) {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.UseNumber()
	root, err := r.value(0)
	if err != nil {
		return root, err
	}
	if _, err := r.Token(); !errors.Is(err, io.EOF) {
		return root, &Error{Line: r.line, Message: "there is more after the closing brace"}
	}
	return root, nil
}

func (r *jsonReader) next() (json.Token, error) {
	t, err := r.Token()
	r.line += bytes.Count(r.text[r.offset:r.InputOffset()], []byte("\n"))
	r.offset = r.InputOffset()
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &Error{Line: r.line, Message: "the JSON ends too early"}
	case err != nil && endsInComma.Match(r.text[:r.offset]) && startsClosing.Match(r.text[r.offset:]):
		return nil, &Error{Line: r.line, Message: "remove the comma before the closing bracket"}
	case err != nil:
		return nil, &Error{Line: r.line, Message: err.Error()}
	}
	return t, nil
}

func (r *jsonReader) value(depth int) (Value, error) {
	t, err := r.next()
	v := Value{Kind: Null, Line: r.line}
	switch t := t.(type) {
	case string:
		v.Kind, v.Text = String, t
	case json.Number:
		v.Kind, v.Text = Number, strings.TrimSuffix(t.String(), ".0") // some programs write every number so
	case bool:
		v.Kind, v.Text = Bool, strconv.FormatBool(t)
	case json.Delim:
		if v.Kind = List; t == '{' {
			v.Kind = Object
		}
		v.Items, err = r.items(v.Kind, depth+1)
	}
	return v, err
}

func (r *jsonReader) items(of Kind, depth int) (items []Value, err error) {
	if depth > maxDepth {
		return nil, tooDeep(r.line)
	}
	for r.More() {
		var key, item Value
		if of == Object {
			if key, err = r.value(depth); err != nil {
				return nil, err
			}
		}
		if item, err = r.value(depth); err != nil {
			return nil, err
		}
		item.Key = key.Text
		items = append(items, item)
	}
	_, err = r.next()
	return items, err
}
