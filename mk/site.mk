.PHONY: site reference types

# mdBook wants its list of chapters as SUMMARY.md, which is made from the index. Links out of the manual go to the repository.
site: need-mdbook
	rm -rf site && mkdir -p site/src && cp -R website/. site/src && mv site/src/book.toml site
	for page in website/*.md; do sed 's|](\.\./|](https://github.com/muster-cluster/muster/blob/main/|g' $$page >site/src/$${page##*/}; done
	{ echo '[muster](index.md)'; sed -nE 's/^## /\n# /p; s/^\| (\[[^]]+\]\([^)]+\)) \|.*/- \1/p' website/index.md; } >site/src/SUMMARY.md
	mdbook build site

# Writes the manual's generated pages anew.
reference: types
	go test $$(grep -rl '^func TestReferenceIsCurrent' --include='*_test.go' . | xargs dirname) -run '^TestReferenceIsCurrent$$' -rewrite

# Writes the Go client's and the web UI's types anew.
types:
	go run ./structs/typegen
