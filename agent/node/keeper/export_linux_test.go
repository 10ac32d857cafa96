package keeper

// Write lets a test leave the record that a dead keeper might have.
func (s Store) Write(record Record) error { return s.write(record) }

// AsBuild returns the store as another binary sees it.
func (s Store) AsBuild(build string) Store { return Store{dir: s.dir, build: build} }
