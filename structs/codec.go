package structs

import (
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// Encoding is a way to read and write records as MessagePack.
type Encoding struct {
	handle   codec.MsgpackHandle
	encoders sync.Pool
	decoders sync.Pool
}

var (
	// Stored is for the log and snapshots. It refuses unknown fields, since a
	// server that dropped one would silently differ from its peers.
	Stored = newEncoding(true)
	// Wire is for calls between processes, which may be of different versions.
	Wire = newEncoding(false)
)

func newEncoding(strict bool) *Encoding {
	e := &Encoding{}
	e.handle.WriteExt = true
	e.handle.ErrorIfNoField = strict
	e.handle.Canonical = strict
	e.handle.TypeInfos = codec.NewTypeInfos([]string{"codec"})
	e.encoders.New = func() any { return &encoder{Encoder: codec.NewEncoderBytes(new([]byte), &e.handle)} }
	e.decoders.New = func() any { return codec.NewDecoderBytes(nil, &e.handle) }
	return e
}

// encoder keeps its buffer, so that a result is allocated once rather than grown.
type encoder struct {
	*codec.Encoder
	buffer []byte
}

// maxKeptBuffer keeps one large record from pinning its room.
const maxKeptBuffer = 64 << 10

// Marshal encodes v.
func (e *Encoding) Marshal(v any) ([]byte, error) { return e.MarshalAfter(nil, v) }

// MarshalAfter returns a copy of prefix, followed by v's encoding.
func (e *Encoding) MarshalAfter(prefix []byte, v any) ([]byte, error) {
	enc := e.encoders.Get().(*encoder)
	enc.buffer = enc.buffer[:0]
	enc.ResetBytes(&enc.buffer)
	err := enc.Encode(v)
	if large := cap(enc.buffer) > maxKeptBuffer; !large {
		defer e.encoders.Put(enc)
	} else if prefix == nil {
		return enc.buffer, err
	}
	return slices.Concat(prefix, enc.buffer), err
}

// Size returns the length of v's encoding, or 0 if it has none.
func (e *Encoding) Size(v any) int {
	data, _ := e.Marshal(v) // whoever sends it meets the error
	return len(data)
}

// FirstBatch returns the first items: up to most of them, and no more once they take that many bytes.
func FirstBatch[T any](items []T, most, bytes int) []T {
	n := 0
	for size := 0; n < min(len(items), most) && size < bytes; n++ {
		size += Wire.Size(&items[n])
	}
	return items[:n:n]
}

// Unmarshal decodes data into v, which keeps no reference to data.
func (e *Encoding) Unmarshal(data []byte, v any) error {
	if len(data) == 0 {
		return io.ErrUnexpectedEOF // a pooled decoder would read its previous input
	}
	dec := e.decoders.Get().(*codec.Decoder)
	defer e.decoders.Put(dec)
	dec.ResetBytes(data)
	return dec.Decode(v)
}

// NewEncoder returns an encoder of a sequence of values.
func (e *Encoding) NewEncoder(w io.Writer) *codec.Encoder { return codec.NewEncoder(w, &e.handle) }

// NewDecoder returns a decoder of a sequence of values. It does not read ahead.
func (e *Encoding) NewDecoder(r io.Reader) *codec.Decoder { return codec.NewDecoder(r, &e.handle) }

// ByName is the type for a stored map of structs. go-msgpack decodes all of a plain
// map's structs into one variable, so each would keep the omitted fields of the one
// before it, and overwrite its slices.
type ByName[V any] map[string]V

// CodecEncodeSelf implements codec.Selfer.
func (m *ByName[V]) CodecEncodeSelf(e *codec.Encoder) { e.MustEncode(map[string]V(*m)) }

// CodecDecodeSelf implements codec.Selfer.
func (m *ByName[V]) CodecDecodeSelf(d *codec.Decoder) {
	var apart map[string]*V
	d.MustDecode(&apart)
	*m = make(ByName[V], len(apart))
	for name, value := range apart {
		if value != nil {
			(*m)[name] = *value
		}
	}
}

// Limits on the shape of JSON. A value of two bytes can take hundreds once it is
// decoded, and indenting takes the square of the depth.
const (
	MaxJSONDepth  = 64
	MaxJSONValues = 100_000
)

// CheckJSONShape refuses JSON that is past the limits, without decoding it. It leaves syntax to the decoder.
func CheckJSONShape(what string, text []byte) error {
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			quoted = !quoted
		case quoted:
			if b == '\\' {
				i++
			}
		case b == '{' || b == '[':
			if depth++; depth > MaxJSONDepth {
				return Errorf(Invalid, "%s is nested too deeply: the limit is %d levels", what, MaxJSONDepth)
			}
			if i+1 < len(text) && text[i+1] != '}' && text[i+1] != ']' {
				values++
			}
		case b == '}' || b == ']':
			depth = max(depth-1, 0)
		case b == ',':
			values++
		}
	}
	if values > MaxJSONValues {
		return Errorf(TooLarge, "%s has %d values; the limit is %d, so send it in parts", what, values, MaxJSONValues)
	}
	return nil
}

// fieldWeight stands for a field's name and punctuation.
const fieldWeight = 8

// Weigh estimates the size of v's encoding, without making one.
func Weigh[T any](v *T) int { return weigh(reflect.ValueOf(v)) }

func weigh(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		return weigh(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields would describe each field, which costs more than all the rest
			bytes += fieldWeight + weigh(v.Field(i))
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v.Len()
		}
		for i := range v.Len() {
			bytes += 1 + weigh(v.Index(i))
		}
	case reflect.Map:
		if v.Len() == 0 {
			break
		}
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for items := v.MapRange(); v.CanInterface() && items.Next(); {
			key.SetIterKey(items)
			value.SetIterValue(items)
			bytes += fieldWeight + weigh(key) + weigh(value)
		}
	}
	return bytes
}
