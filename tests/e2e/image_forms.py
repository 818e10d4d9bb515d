"""Valid files in every form of PNG, WebP, GIF, BMP, PNM and TIFF, and files with an orientation.

Forms that Pillow reads but cannot write are put together here.
"""

import itertools
import struct
import zlib

import numpy as np
from images import cjpeg, encode, picture
from PIL import ExifTags, Image, PngImagePlugin

# Odd, so that rows end within a byte, and tiles past the image.
SIZE = (37, 21)
ADAM7 = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]


def samples(count, bits, size=SIZE):
    """Random values, as [row, column, sample]."""
    return np.random.default_rng([count, bits]).integers(1 << bits, size=(size[1], size[0], count))


def packed_rows(values, bits, order=">"):
    rows = values.reshape(len(values), -1)
    if bits in (16, 32):
        return [row.astype(f"{order}u{bits // 8}").tobytes() for row in rows]
    return [np.packbits(row[:, None] >> np.arange(bits)[::-1] & 1).tobytes() for row in rows]


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(size, depth, colour_type, data, interlaced=False, before=b"", after=b""):
    header = struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, interlaced)
    pieces = b"".join(png_chunk(b"IDAT", data[at : at + 700]) for at in range(0, len(data), 700))
    chunks = png_chunk(b"IHDR", header) + before + pieces + after + png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def png_files():
    forms = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
    files = {}
    for kind, depths in forms.items():
        for depth, interlaced, size in itertools.product(depths, (False, True), (SIZE, (1, 3))):
            values = samples({2: 3, 4: 2, 6: 4}.get(kind, 1), depth, size)
            passes = [values[y::down, x::across] for x, y, across, down in ADAM7]
            parts = [part for part in (passes if interlaced else [values]) if part.size]
            rows = [row for part in parts for row in packed_rows(part, depth)]
            data = b"".join(bytes([y % 5]) + row for y, row in enumerate(rows))
            palette = png_chunk(b"PLTE", bytes(range(255, 0, -1))[: 3 << depth]) * (kind == 3)
            name = f"type{kind}-{depth}-{interlaced:d}-{size[0]}"
            files[name] = png(size, depth, kind, zlib.compress(data), interlaced, palette)
    frames = [picture(SIZE, seed) for seed in range(3)]
    files["animated"] = encode(frames[0], "PNG", save_all=True, append_images=frames[1:])
    text = PngImagePlugin.PngInfo()
    text.add_text("plain", "text")
    text.add_text("packed", "text " * 20, zip=True)
    text.add_itxt("translated", "\N{SNOWMAN}", zip=True)
    files["text"] = encode(frames[0], "PNG", pnginfo=text, dpi=(72, 72), icc_profile=bytes(200))
    return {f"png/{name}.png": data for name, data in files.items()}


def with_alpha(image):
    translucent = image.copy()
    translucent.putalpha(picture(image.size, 9).getchannel(0))
    return translucent


def webp_files():
    image, others = picture(SIZE), [picture(SIZE, 1)]
    inset = Image.new("RGBA", SIZE)
    inset.paste(picture((12, 9)), (6, 4))
    files = {}
    for lossless in (False, True):
        name = "lossless" if lossless else "lossy"
        animation = {"lossless": lossless, "save_all": True, "append_images": others}
        files[name] = encode(image, "WEBP", lossless=lossless)
        files[f"{name}-alpha"] = encode(with_alpha(image), "WEBP", lossless=lossless)
        files[f"{name}-animated"] = encode(image, "WEBP", **animation)
        files[f"{name}-small-first-frame"] = encode(inset, "WEBP", **animation)
    return {f"webp/{name}.webp": data for name, data in files.items()}


def bmp(bits, data, header=40, compression=0, masks=(), palette=b"", size=SIZE):
    if header == 12:
        info = struct.pack("<IHHHH", header, *size, 1, bits)
    else:
        info = struct.pack("<IiiHHI12xI4x", header, *size, 1, bits, compression, len(palette) // 4)
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    start = 14 + len(info) + len(palette)
    return b"BM" + struct.pack("<I4xI", start + len(data), start) + info + palette + data


def bmp_files():
    def rows(bits):
        return b"".join(row + bytes(-len(row) % 4) for row in packed_rows(samples(1, bits), bits))

    def palette(count, size=4):
        return np.random.default_rng(count).bytes(count * size)

    files = {mode: encode(picture(SIZE).convert(mode), "BMP") for mode in ("1", "L", "P", "RGBA")}
    files["no-file-header"] = encode(picture(SIZE).convert("P"), "DIB")
    for bits, header in itertools.product((1, 4, 8, 16, 24, 32), (12, 40, 64, 124)):
        colours = palette(1 << bits, 3 if header == 12 else 4) if bits <= 8 else b""
        files[f"{bits}-header{header}"] = bmp(bits, rows(bits), header, palette=colours)
    files["short-palette"] = bmp(8, rows(8), palette=palette(100))
    files["top-down"] = bmp(24, rows(24), size=(SIZE[0], -SIZE[1]))
    files["565"] = bmp(16, rows(16), 40, 3, (0xF800, 0x7E0, 0x1F))
    files["555"] = bmp(16, rows(16), 52, 3, (0x7C00, 0x3E0, 0x1F))
    for order in ("BGRX", "XBGR", "BGXR", "ABGR", "RGBA", "BGRA", "BGAR"):
        masks = [0xFF << 8 * order.index(name) if name in order else 0 for name in "RGBA"]
        files[order] = bmp(32, rows(32), 108, 3, masks)
    for bits, compression in ((8, 1), (4, 2)):
        literal = b"\0\6" + (b"\x12\x34\x56\x78\x9a\xbc" if bits == 8 else b"\x12\x34\x56\0")
        lines = [bytes([y + 1, 11 * y]) + literal + b"\0\2\3\0\5\x2e\0\0" for y in range(SIZE[1])]
        data = b"\0\2\4\1\0\0" + b"".join(lines[2:]) + b"\0\1"
        files[f"rle{bits}"] = bmp(bits, data, compression=compression, palette=palette(1 << bits))
    return {f"bmp/{name}.bmp": data for name, data in files.items()}


def pnm_files():
    size = b"%d # a comment\n%d\n" % SIZE
    bits = samples(1, 1)
    files = {
        "plain-bits": b"P1\n" + size + b"\n".join(bytes(row.ravel().tolist()) for row in bits + 48),
        "raw-bits": b"P4\n" + size + b"".join(packed_rows(bits, 1)),
        "floats": b"Pf\n" + size + b"-1.0\n" + (samples(1, 9) - 99.3).astype("<f4").tobytes(),
    }
    for count, maximum in itertools.product((1, 3), (1, 6, 255, 256, 1023, 65535)):
        values, head = samples(count, 16) % (maximum + 1), size + b"%d\n" % maximum
        plain = b" ".join(b"%d" % value for value in values.ravel())
        raw = b"".join(packed_rows(values, 8 if maximum < 256 else 16))
        files[f"plain-{count}-{maximum}"] = b"P%d\r\n" % (2 + count // 3) + head + plain
        files[f"raw-{count}-{maximum}"] = b"P%d " % (5 + count // 3) + head + raw
    return {f"pnm/{name}.ppm": data for name, data in files.items()}


def tiff_structure(tags, blocks=(), order="<", big=False):
    """`tags` maps numbers to lists of numbers. The blocks lie from byte 16 on."""
    word, size = ("Q", 8) if big else ("I", 4)
    body, entries = b"".join(blocks), b""
    for tag, values in sorted(tags.items()):
        kind, letter = (3, "H") if max(values) < 65536 else (4, "I")
        data = struct.pack(f"{order}{len(values)}{letter}", *values)
        if len(data) > size:
            body, data = body + data, struct.pack(order + word, 16 + len(body))
        entries += struct.pack(f"{order}HH{word}", tag, kind, len(values)) + data.ljust(size, b"\0")
    numbers = (43, 8, 0) if big else (42,)
    head = struct.pack(f"{order}{len(numbers)}H{word}", *numbers, 16 + len(body))
    count = struct.pack(order + ("Q" if big else "H"), len(tags))
    head = (b"II" if order == "<" else b"MM") + head
    return head.ljust(16, b"\0") + body + count + entries + bytes(size)


def block_tags(blocks, tiled, across, down):
    sizes = [len(block) for block in blocks]
    offsets = list(itertools.accumulate(sizes[:-1], initial=16))
    if tiled:
        return {322: [across], 323: [down], 324: offsets, 325: sizes}
    return {278: [down], 273: offsets, 279: sizes}


def tiff(photometric, count, bits, tags=(), deflate=False, tiled=False, planar=False, **options):
    values = samples(count, min(bits, 9) if bits == 32 else bits)
    across, down = (16, 16) if tiled else (SIZE[0], 8)
    if tiled:
        values = np.pad(values, [(0, -SIZE[1] % down), (0, -SIZE[0] % across), (0, 0)])
    blocks = [
        b"".join(packed_rows(plane[y : y + down, x : x + across], bits, options.get("order", "<")))
        for plane in (np.split(values, count, 2) if planar else [values])
        for y in range(0, SIZE[1], down)
        for x in range(0, SIZE[0], across)
    ]
    blocks = [zlib.compress(block) for block in blocks] if deflate else blocks
    form = {256: [SIZE[0]], 257: [SIZE[1]], 258: [bits] * count, 262: [photometric], 277: [count]}
    form |= {259: [8 if deflate else 1], 284: [1 + planar]}
    if photometric == 3:
        form[320] = samples(3, 16, (1, 1 << bits)).ravel().tolist()
    return tiff_structure(
        form | block_tags(blocks, tiled, across, down) | dict(tags), blocks, **options
    )


def tiff_files():
    forms = {
        **{f"white-{bits}": (0, 1, bits) for bits in (1, 2, 4, 8)},
        **{f"black-{bits}": (1, 1, bits) for bits in (1, 2, 4, 8, 16)},
        **{f"palette-{bits}": (3, 1, bits) for bits in (1, 2, 4, 8)},
        "grey-alpha": (1, 2, 8, {338: [2]}),
        "palette-alpha": (3, 2, 8, {338: [2]}),
        "rgb": (2, 3, 8),
        "rgb-16": (2, 3, 16),
        "rgba": (2, 4, 8, {338: [2]}),
        "rgba-16": (2, 4, 16, {338: [2]}),
        "premultiplied": (2, 4, 8, {338: [1]}),
        "premultiplied-16": (2, 4, 16, {338: [1]}),
        "rgb-and-two": (2, 5, 8, {338: [0, 0]}),
        "cmyk": (5, 4, 8),
        "cmyk-16": (5, 4, 16),
    }
    files = {}
    for (name, form), deflate, tiled in itertools.product(forms.items(), (0, 1), (0, 1)):
        order = "<>"[deflate ^ tiled]
        files[f"{name}-{deflate}{tiled}"] = tiff(*form, deflate=deflate, tiled=tiled, order=order)
        if name in ("rgb", "rgba", "cmyk") or (name == "rgb-16" and deflate):
            files[f"{name}-planes-{deflate}{tiled}"] = tiff(
                *form, deflate=deflate, tiled=tiled, planar=True
            )
    for deflate in (0, 1):
        files[f"big-{deflate}"] = tiff(2, 3, 8, deflate=deflate, big=True)
        files[f"black-12-{deflate}"] = tiff(1, 1, 12, deflate=deflate)
        files[f"signed-16-{deflate}"] = tiff(1, 1, 16, {339: [2]}, deflate)
        files[f"signed-32-{deflate}"] = tiff(1, 1, 32, {339: [2]}, deflate)
    files["reversed-bits"] = tiff(0, 1, 1, {266: [2]})
    files["predictor"] = tiff(2, 3, 8, {317: [2]}, deflate=True)
    files["ycbcr"] = tiff(6, 3, 8, {530: [1, 1]}, deflate=True)
    files["ycbcr-420"] = tiff(6, 3, 8, {530: [2, 2]}, deflate=True)
    image = picture(SIZE)
    written = {
        "RGB": ("raw", "tiff_lzw", "packbits", "jpeg", "lzma", "zstd"),
        "1": ("tiff_ccitt", "group3", "group4"),
        "YCbCr": ("jpeg",),
        "L": ("jpeg",),
        "F": ("raw", "tiff_lzw"),
    }
    for mode, compressions in written.items():
        for name in compressions:
            files[f"{mode}-{name}"] = encode(image.convert(mode), "TIFF", compression=name)
    files["pages"] = encode(image, "TIFF", save_all=True, append_images=[picture((9, 9))])
    return {f"tiff/{name}.tif": data for name, data in files.items()}


def jpeg_tiff(photometric, tiled, planar, sampling=(1, 1)):
    """Coarsely quantised, so that damage to its scans overflows the IDCT."""
    image, (across, down) = picture(SIZE, noise=60), (16, 16) if tiled else (SIZE[0], 16)
    flags = ("-quality", 10, "-baseline", "-sample", "{}x{}".format(*sampling))
    blocks = [
        cjpeg(plane.crop((x, y, x + across, y + down if tiled else min(y + down, SIZE[1]))), *flags)
        for plane in (image.split() if planar else [image])
        for y in range(0, SIZE[1], down)
        for x in range(0, SIZE[0], across)
    ]
    form = {256: [SIZE[0]], 257: [SIZE[1]], 258: [8] * 3, 259: [7], 262: [photometric], 277: [3]}
    form |= {284: [1 + planar], 530: sampling}
    return tiff_structure(form | block_tags(blocks, tiled, across, down), blocks)


def jpeg_tiff_files():
    files = {}
    for tiled in (0, 1):
        files[f"ycbcr-420-{tiled}"] = jpeg_tiff(6, tiled, 0, (2, 2))
        for (name, photometric), planar in itertools.product([("rgb", 2), ("ycbcr", 6)], (0, 1)):
            files[f"{name}-{tiled}{planar}"] = jpeg_tiff(photometric, tiled, planar)
    return {f"jpeg-tiff/{name}.tif": data for name, data in files.items()}


def gif(screen=SIZE, corner=(0, 0), table=None, local=None, before=b""):
    """A frame of SIZE with indices up to 255, between other tables and blocks than Pillow's."""
    frame = Image.fromarray(samples(1, 8)[..., 0].astype(np.uint8))
    data = encode(frame, "GIF", optimize=False, interlace=False)
    data = data[data.index(b"," + struct.pack("<4H", 0, 0, *SIZE)) + 10 :]

    def flags(colours):
        return 0x80 | (len(colours) // 3).bit_length() - 2 if colours else 0

    head = b"GIF89a" + struct.pack("<2H3B", *screen, flags(table), 5, 0) + (table or b"")
    descriptor = b"," + struct.pack("<4HB", *corner, *SIZE, flags(local))
    return head + before + descriptor + (local or b"") + data


def gif_files():
    """Named as scraped photographs are, since ImageFolder does not list .gif."""
    image, colours = picture(SIZE), np.random.default_rng(0).bytes(768)
    ramp, transparent = bytes(i // 3 for i in range(768)), b"!\xf9\4\1\0\0\7\0"
    files = {
        "plain": encode(image, "GIF", interlace=False),
        "interlaced": encode(picture((70, 90), noise=90), "GIF"),
        "grey": encode(image.convert("L"), "GIF"),
        "bilevel": encode(image.convert("1"), "GIF"),
        "few-colours": encode(image.quantize(5), "GIF", transparency=2, comment=b"x" * 300),
        "animated": encode(image, "GIF", save_all=True, append_images=[picture(SIZE, 1)], loop=0),
        "no-table": gif(),
        "local-table": gif(table=colours[::-1], local=colours),
        "short-table": gif(table=colours[:48]),
        "short-ramp": gif(table=ramp[:48]),
        "local-ramp": gif(table=colours, local=ramp),
        "small-frame": gif((50, 40), (3, 9), colours),
        "small-transparent-frame": gif((50, 40), (3, 9), colours, before=transparent),
        "frame-past-the-screen": gif((30, 40), (3, 9), colours),
        "stray-bytes": gif(table=colours, before=b"\0\0" + transparent + b"\1"),
        "no-end": gif(table=colours)[:-2],
    }
    return {f"gif/{name}.jpg": data for name, data in files.items()}


def exif_of(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "A camera maker"
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def oriented_files():
    """Those in `turned` have an orientation from 2 to 8 that exif_transpose is left to apply."""
    image, small = picture((90, 70)), picture(SIZE)
    files = {}
    for value in range(10):
        folder, exif = "turned" if 2 <= value <= 8 else "upright", exif_of(value)
        files[f"{folder}/{value}.jpg"] = encode(image, exif=exif, subsampling=value % 3)
        files[f"{folder}/{value}.png"] = encode(image, "PNG", exif=exif)
        files[f"{folder}/{value}.webp"] = encode(image, "WEBP", exif=exif)
    for value, deflate in itertools.product(range(1, 9), (0, 1)):
        files[f"upright/{value}-{deflate}.tif"] = tiff(2, 3, 8, {274: [value]}, deflate)

    exif = exif_of(6).tobytes()
    attribute, element = b'<x tiff:Orientation="8"/>', "<tiff:Orientation>5</tiff:Orientation>"
    hexadecimal, xmp = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    hexadecimal.add_text("Raw profile type exif", f"\nexif\n{len(exif)}\n{exif.hex()}\n", zip=True)
    xmp.add_itxt("XML:com.adobe.xmp", element)
    plain = encode(small, "PNG")
    little = b"Exif\0\0" + tiff_structure({274: [7]})
    return files | {
        "turned/grey.jpg": encode(image.convert("L"), exif=exif),
        "turned/progressive.jpg": encode(image, exif=exif, progressive=True),
        "turned/cmyk.jpg": encode(image.convert("CMYK"), exif=exif),
        "turned/tiny.jpg": encode(picture((3, 5)), exif=exif),
        "turned/little-endian.jpg": encode(small, exif=little),
        "turned/mpo.jpg": encode(image, "MPO", exif=exif, save_all=True, append_images=[small]),
        "turned/xmp.jpg": encode(small, xmp=attribute),
        "turned/xmp.webp": encode(small, "WEBP", xmp=attribute),
        "turned/xmp.png": encode(small, "PNG", pnginfo=xmp),
        "turned/hexadecimal.png": encode(small, "PNG", pnginfo=hexadecimal),
        "turned/at-the-end.png": plain[:-12] + png_chunk(b"eXIf", exif[6:]) + plain[-12:],
        "upright/exif-overrules-xmp.jpg": encode(small, exif=exif_of(1), xmp=attribute),
        "upright/exif-cut-short.jpg": encode(small, exif=exif[:30]),
        "upright/exif-of-noise.jpg": encode(small, exif=b"Exif\0\0" + bytes(range(99))),
        "upright/exif-points-away.jpg": encode(small, exif=exif[:10] + b"\x7f" + exif[11:]),
    }


FORMATS = {
    "png": png_files,
    "webp": webp_files,
    "bmp": bmp_files,
    "pnm": pnm_files,
    "tiff": tiff_files,
    "gif": gif_files,
}
