package gitsync

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/daytwo-dev/daytwo/internal/source/bounded"
)

func TestAPathIsRefusedBeforeItIsParsed(t *testing.T) {
	dense := "[" + strings.Repeat("a,", 150_000) + "]\n"
	for want, text := range map[string]string{
		"limit of 32 MiB":         strings.Repeat("#", bounded.MaxBytes+1),
		"a document is over":      dense + dense,
		"the files are over the ": strings.Repeat(dense+"---\n", 4),
	} {
		checkout := fstest.MapFS{"k8s/big.yaml": {Data: []byte(text)}}
		_, err := Render(t.Context(), checkout, Files{Path: "k8s"}, RenderEnv{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "k8s/big.yaml") {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
	// This fails if one of those renders has kept the slot.
	synctest.Test(t, takeSlot)
}

func takeSlot(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var slot bounded.Slot
	if err := slot.Take(ctx); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(slot.Release)
}

func TestOnlyLargeRendersWaitForEachOther(t *testing.T) {
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
	checkout := fstest.MapFS{
		"small/a.yaml": {Data: []byte("../real.yaml"), Mode: fs.ModeSymlink},
		"real.yaml":    {Data: []byte(object)},
		"large/a.yaml": {Data: []byte(object + strings.Repeat("#", bounded.MaxBytes/2))},
	}
	synctest.Test(t, func(t *testing.T) {
		takeSlot(t)
		for files, want := range map[*Files]error{
			{Path: "small"}: nil,
			{Path: "large"}: context.DeadlineExceeded,
			{Vars: "openshift_provision: {groups: {name: '{{ range(999) | sum }}'}}"}:    nil,
			{Vars: "openshift_provision: {groups: {name: '{{ range(999999) | sum }}'}}"}: context.DeadlineExceeded,
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			if _, err := Render(ctx, checkout, *files, RenderEnv{}); !errors.Is(err, want) {
				t.Errorf("%+v gave %v, want %v", *files, err, want)
			}
			cancel()
		}
	})
}
