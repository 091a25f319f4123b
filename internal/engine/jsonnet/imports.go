package jsonnet

import (
	_ "embed"
	"fmt"
	"strings"
)

const (
	builtinPath = "espejote.libsonnet"
	// SharedPrefix is the import path prefix of the libraries in the shared namespace.
	SharedPrefix = "lib/"
)

//go:embed espejote.libsonnet
var builtinLibrary string

// resolve turns an import, written in the file at from, into NAME/KEY or
// lib/NAME/KEY. A template's own name has no slash.
func resolve(from, written string) (string, error) {
	if written == builtinPath {
		return builtinPath, nil
	}
	path := strings.TrimPrefix(written, "./")
	switch slashes := strings.Count(path, "/"); {
	case slashes == 0 && strings.Contains(from, "/"):
		return from[:strings.LastIndex(from, "/")+1] + path, nil
	case slashes == 0:
		return "", fmt.Errorf("cannot import %q: a template must name the library, as in NAME/%s", written, path)
	case slashes == 1 && strings.HasPrefix(from, SharedPrefix):
		return SharedPrefix + path, nil // shared code never reaches a tenant's libraries
	case slashes == 1, slashes == 2 && strings.HasPrefix(path, SharedPrefix):
		return path, nil
	}
	return "", fmt.Errorf("cannot import %q: a path is KEY, NAME/KEY or lib/NAME/KEY", written)
}

// SplitPath takes a resolved path apart.
func SplitPath(path string) (shared bool, library, key string) {
	if shared = strings.Count(path, "/") == 2; shared {
		path = strings.TrimPrefix(path, SharedPrefix)
	}
	library, key, _ = strings.Cut(path, "/")
	return shared, library, key
}
