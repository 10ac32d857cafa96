package structs

import (
	"maps"
	"regexp"
	"slices"
)

var ownVariable = regexp.MustCompile(`\$\(` + envPrefix + `\w+\)`)

// validateVerbatim refuses one of muster's variables in a setting where nothing would replace it.
// A file's content may have one, since that may be a script or a makefile.
func (t *Template) validateVerbatim() (err error) {
	check := func(at field, texts ...string) {
		for _, text := range texts {
			if variable := ownVariable.FindString(text); variable != "" && err == nil {
				err = at.refuse("%s is replaced only in command, entrypoint and env; give a fixed value", variable)
			}
		}
	}
	check(field{"tags"}, t.Tags...)
	check(field{"meta"}, slices.Sorted(maps.Values(t.Meta))...)
	check(field{"game_labels"}, slices.Sorted(maps.Values(t.GameLabels))...)
	for _, c := range t.Checks {
		check(field{"check", c.Name, "http"}, c.HTTP)
	}
	for _, m := range t.Mounts {
		check(field{"mount", m.Target}, m.Target, m.Source)
	}
	for _, a := range t.Artifacts {
		check(field{"artifact", a.Path}, a.Path, a.URL)
	}
	for _, f := range t.Files {
		check(field{"file", f.Path}, f.Path)
	}
	return err
}
