package manifest

import "github.com/daytwo-dev/daytwo/internal/object"

// ParseStream is Parse for a command's input. It also accepts the output of daytwo render, which has objects in nested
// arrays. No tool can apply those, so delivered files are never read this way.
func ParseStream(name string, data []byte) ([]object.Manifest, error) {
	docs, err := documents(name, data, new(budget))
	var objects []object.Manifest
	for i := 0; err == nil && i < len(docs); i++ {
		objects, err = appendResults(objects, name, docs[i])
	}
	return objects, err
}

func appendResults(objects []object.Manifest, name string, doc Document) (_ []object.Manifest, err error) {
	members, isArray := doc.Value.([]any)
	if !isArray {
		return appendObjects(objects, name, doc)
	}
	for _, member := range members {
		// With -o json, each result is wrapped in an object with its trigger.
		if fields, ok := member.(map[string]any); ok && fields["kind"] == nil && object.Has(fields, "trigger") {
			member = fields["result"]
		}
		if member == nil {
			continue
		}
		if objects, err = appendResults(objects, name, Document{Value: member, Line: doc.Line}); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
