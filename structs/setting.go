package structs

import (
	"cmp"
	"reflect"
	"strings"
)

// SettingTag says how a field of a Spec or a QueueSpec, or of a struct within one, is written in a workload file.
//
// Each field that has a JSON form is a setting, under the name in its codec tag. Its type says how it is read:
// a struct is a block, and a slice of structs is any number of blocks, each labelled with its first field.
// The tag `setting:"NAME,OPTION,…"` is for the exceptions, and `setting:"-"` for a field that is no setting.
type SettingTag struct {
	Name string
	// Zero (",zero") accepts 0 or "". Otherwise they are refused, since they would silently mean the default.
	Zero bool
	// Inline (",inline") puts a struct's settings in the block around it, as for an embedded struct.
	Inline bool
	// Command (",command") marks a list of a program's arguments.
	Command bool
	// NotEmpty (",notempty") marks a list that would otherwise be taken for none when it is given empty. Normalize refuses that.
	NotEmpty bool
	// Only (",fleet" or ",job") is the one kind of application that has the setting. Normalize refuses it for the other.
	Only Kind
}

// SettingTagOf reads a field's tags.
func SettingTagOf(field reflect.StructField) SettingTag {
	stored, _, _ := strings.Cut(field.Tag.Get("codec"), ",")
	parts := strings.Split(field.Tag.Get("setting"), ",")
	tag := SettingTag{Name: cmp.Or(parts[0], stored), Inline: field.Anonymous}
	for _, option := range parts[1:] {
		switch option {
		case "zero":
			tag.Zero = true
		case "notempty":
			tag.NotEmpty = true
		case "inline":
			tag.Inline = true
		case "command":
			tag.Command = true
		case string(Fleet), string(Job):
			tag.Only = Kind(option)
		default:
			panic("the setting tag of " + field.Name + " has the unknown option " + option)
		}
	}
	return tag
}
