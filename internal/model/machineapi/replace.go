package machineapi

import (
	"maps"
	"slices"
	"strings"
)

// azureGallery is the prefix of the only name in which the installer writes the infrastructure name with underscores:
// Azure allows no "-" there.
const azureGallery = "gallery_"

// Replace returns a copy of a JSON value with the token replaced in all strings and keys.
func Replace(value any, token, infraName string) any {
	return replaceIn(value, replacer(token, infraName))
}

func replacer(token, infraName string) *strings.Replacer {
	return strings.NewReplacer(azureGallery+token, azureGallery+strings.ReplaceAll(infraName, "-", "_"),
		token, infraName)
}

func replaceIn(value any, r *strings.Replacer) any {
	switch v := value.(type) {
	case string:
		return r.Replace(v)
	case []any:
		result := make([]any, len(v))
		for i, item := range v {
			result[i] = replaceIn(item, r)
		}
		return result
	case map[string]any:
		return replaceInMap(v, r)
	}
	return value
}

func replaceInMap(m map[string]any, r *strings.Replacer) map[string]any {
	result := make(map[string]any, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		replaced := r.Replace(key)
		// An apply merges the file's key into an object that already has the replaced key. The file's value wins.
		if _, taken := result[replaced]; taken && replaced == key {
			continue
		}
		if key == TokenNameAnnotation {
			result[key] = m[key]
		} else {
			result[replaced] = replaceIn(m[key], r)
		}
	}
	return result
}

// containsToken tells whether a token is in any string or key of a JSON value that Replace would change.
func containsToken(value any, token string) bool {
	switch v := value.(type) {
	case string:
		return strings.Contains(v, token)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return containsToken(item, token) })
	case map[string]any:
		for key, item := range v {
			if key != TokenNameAnnotation && (strings.Contains(key, token) || containsToken(item, token)) {
				return true
			}
		}
	}
	return false
}
