package structs

import "reflect"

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
