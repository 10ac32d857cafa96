package structs

import "github.com/hashicorp/go-msgpack/v2/codec"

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
