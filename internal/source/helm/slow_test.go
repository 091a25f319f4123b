//go:build !race

package helm

import "testing"

// These take several times as long under the race detector, and stop a run in the same way as the quicker templates of
// TestTemplatesOverALimit.
func TestTemplatesThatReachALimitSlowly(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs templates up to their real limits")
	}
	wantOverALimit(t,
		`{{ range 99999999999 }}{{ end }}`,
		`{{ range until 1000 }}{{ range until 1000 }}{{ range until 1000 }}{{ end }}{{ end }}{{ end }}`,
		`{{ tpl "{{ range 99999999999 }}{{ end }}" . }}`,
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`,
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`,
	)
}
