package object

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestFoldStringData(t *testing.T) {
	const secret, foreign = "apiVersion: v1\nkind: Secret\n", "apiVersion: example.com/v1\nkind: Secret\n"
	for name, c := range map[string]struct{ given, want string }{
		"joins data":        {secret + "data: {a: YQ==}\nstringData: {b: b}", secret + "data: {a: YQ==, b: Yg==}"},
		"wins over data":    {secret + "data: {a: YQ==}\nstringData: {a: b}", secret + "data: {a: Yg==}"},
		"keeps a null":      {secret + "stringData: {a: null}", secret + "data: {a: null}"},
		"meets a null":      {secret + "data: null\nstringData: {}", secret + "data: {}"},
		"is empty":          {secret + "stringData: {}", secret},
		"is another kind's": {foreign + "stringData: {a: b}", foreign + "stringData: {a: b}"},
	} {
		var got, want unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(c.given), &got); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte(c.want), &want); err != nil {
			t.Fatal(err)
		}
		if FoldStringData(&got); !reflect.DeepEqual(got, want) {
			t.Errorf("stringData that %s: got %v, want %v", name, got.Object, want.Object)
		}
	}
}
