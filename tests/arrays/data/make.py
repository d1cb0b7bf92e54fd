"""Writes the archives that `npz.rs` reads. Run it in this folder."""

import numpy as np  # type: ignore[import-not-found, unused-ignore]

for path, save in [("stored.npz", np.savez), ("compressed.npz", np.savez_compressed)]:
    save(
        path,
        np.arange(5, dtype=">i2"),
        table=np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3)),
        mask=np.array([True, False]),
        größe=np.float64(2.5),
        none=np.zeros((0, 3), "u1"),
        words=np.array(["a", "b"]),
    )
