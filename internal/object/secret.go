package object

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// FoldStringData moves a Secret's stringData into data, as the API server does. It leaves other kinds alone. A value
// that is not a string moves unchanged, so that a null in a patch still deletes its key.
func FoldStringData(obj *unstructured.Unstructured) {
	plain := MapAt(obj.Object, "stringData")
	if obj.GetAPIVersion() != "v1" || obj.GetKind() != "Secret" || plain == nil {
		return
	}
	data := MapAt(obj.Object, "data")
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		if text, ok := value.(string); ok {
			value = base64.StdEncoding.EncodeToString([]byte(text))
		}
		data[key] = value
	}
	// A null in place of data would delete every key.
	if _, present := obj.Object["data"]; present || len(data) > 0 {
		obj.Object["data"] = data
	}
	delete(obj.Object, "stringData")
}

// SecretValue returns the value that a Secret has under a key, in stringData or else in data. Invalid base64 is left
// for the API server to refuse.
func SecretValue(secret *unstructured.Unstructured, key string) string {
	if text, found, _ := unstructured.NestedString(secret.Object, "stringData", key); found {
		return text
	}
	decoded, _ := base64.StdEncoding.DecodeString(StringAt(secret.Object, "data", key))
	return string(decoded)
}
