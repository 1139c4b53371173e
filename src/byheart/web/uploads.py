"""Holds an upload while it is imported. It may be too large for memory, and it is not masked yet,
so the disk gets only ciphertext, under a key that ends with the request or the process."""

import io
import secrets
from pathlib import Path
from typing import IO, Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_BLOCK_BYTES = 16


class EncryptedFile(type(Path())):  # type: ignore[misc]  # Path itself can be subclassed from 3.12
    """A path that importers read like any other. Counter mode keeps its size and lets them seek."""

    key: bytes

    @classmethod
    def create(cls, path: Path) -> "EncryptedFile":
        file = cls(path)
        file.key = secrets.token_bytes(32)
        file.touch(mode=0o600, exist_ok=False)
        return file

    def append(self, data: bytes) -> None:
        with Path(self).open("ab") as file:
            file.write(_apply_key(self.key, file.tell(), data))

    def open(self, mode: str = "r", **text_options: Any) -> IO[Any]:
        """Open the upload, for reading only."""
        plain = io.BufferedReader(_Decrypting(io.FileIO(self), self.key), 256_000)
        return plain if "b" in mode else io.TextIOWrapper(plain, **text_options)


class _Decrypting(io.RawIOBase):
    def __init__(self, file: io.FileIO, key: bytes) -> None:
        self._file, self._key = file, key

    def readinto(self, buffer: Any) -> int:
        data = _apply_key(self._key, self._file.tell(), self._file.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


def _apply_key(key: bytes, offset: int, data: bytes) -> bytes:
    """Encrypts or decrypts the bytes at this offset of the file."""
    block, within = divmod(offset, _BLOCK_BYTES)
    cipher = Cipher(algorithms.AES(key), modes.CTR(block.to_bytes(_BLOCK_BYTES))).encryptor()
    cipher.update(bytes(within))
    return cipher.update(data)
