// Reads the arrays of a safetensors answer, and writes an array as a .npy file. The host is assumed
// to be little-endian, as both formats are.
'use strict';

/** A larger array is only offered as a download, since scanning it would freeze the page. */
const MAX_SHOWN_VALUES = 2 ** 26;

/** For each type in safetensors: NumPy's name, the code in .npy, and the typed array. */
const TENSOR_TYPES = {
    BOOL : [ 'bool', '|b1', Uint8Array ],
    U8 : [ 'uint8', '|u1', Uint8Array ],
    I8 : [ 'int8', '|i1', Int8Array ],
    U16 : [ 'uint16', '<u2', Uint16Array ],
    I16 : [ 'int16', '<i2', Int16Array ],
    U32 : [ 'uint32', '<u4', Uint32Array ],
    I32 : [ 'int32', '<i4', Int32Array ],
    U64 : [ 'uint64', '<u8', BigUint64Array ],
    I64 : [ 'int64', '<i8', BigInt64Array ],
    F16 : [ 'float16', '<f2', Uint16Array ],
    BF16 : [ 'bfloat16', '<f4', Uint16Array ], // .npy has no bfloat16, so it is saved as float32
    F32 : [ 'float32', '<f4', Float32Array ],
    F64 : [ 'float64', '<f8', Float64Array ],
};

/**
 * @typedef {{name: string, dtype: string, shape: number[], npy: Blob,
 *            values: ?ArrayLike<number|bigint>}} OutputArray `values` is null if they are too many.
 */

/** @param {number[]} shape */
function sizeOf(shape) {
    return shape.reduce((size, length) => size * length, 1);
}

/** @param {Uint16Array} halves */
function widenFloat16(halves) {
    const table = Float32Array.from({length : 0x10000}, (_, bits) => {
        const exponent = bits >> 10 & 31, fraction = bits & 1023, sign = bits >> 15 ? -1 : 1;
        if (exponent === 31)
            return fraction ? NaN : sign * Infinity;
        return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
    });
    return new Float32Array(halves).map(bits => table[bits]);
}

/** @param {Uint16Array} halves */
function widenBfloat16(halves) {
    return new Float32Array(new Uint32Array(halves).map(bits => bits << 16).buffer);
}

/**
 * @param {string} code
 * @param {number[]} shape
 * @param {BlobPart} data
 */
function npyFile(code, shape, data) {
    const lengths = shape.map(length => `${length},`).join('');
    const text = `{'descr': '${code}', 'fortran_order': False, 'shape': (${lengths})}`;
    // The ten bytes before the header and the header itself fill a multiple of 64 bytes.
    const header = text.padEnd(Math.ceil((text.length + 11) / 64) * 64 - 11) + '\n';
    const parts = [ Uint8Array.of(0x93), 'NUMPY\x01\x00', Uint16Array.of(header.length), header ];
    return new Blob([...parts, data ], {type : 'application/octet-stream'});
}

/**
 * @param {string} name
 * @param {{dtype: string, shape: number[], data_offsets: number[]}} tensor
 * @param {Blob} data All the bytes after the header.
 * @returns {Promise<OutputArray>}
 */
async function readTensor(name, tensor, data) {
    const [dtype, code, Values] = TENSOR_TYPES[tensor.dtype], {shape} = tensor;
    const read = async () => new Values(await bytes.arrayBuffer());
    const bytes = data.slice(...tensor.data_offsets), isShown = sizeOf(shape) <= MAX_SHOWN_VALUES;
    if (dtype === 'bfloat16') {
        const values = widenBfloat16(await read());
        return {
            name,
            dtype,
            shape,
            npy : npyFile(code, shape, values),
            values : isShown ? values : null
        };
    }
    const stored = isShown ? await read() : null;
    const values = stored && dtype === 'float16' ? widenFloat16(stored) : stored;
    return {name, dtype, shape, npy : npyFile(code, shape, bytes), values};
}

/**
 * @param {Blob} file
 * @returns {Promise<OutputArray[]>}
 */
async function readSafetensors(file) {
    const start = 8 + Number(new BigUint64Array(await file.slice(0, 8).arrayBuffer())[0]);
    const tensors = Object.entries(JSON.parse(await file.slice(8, start).text()));
    return Promise.all(tensors.map(([ name, each ]) => readTensor(name, each, file.slice(start))));
}

/**
 * Finds the range of the finite values, which is undefined if there are none, and counts the rest.
 * @param {ArrayLike<number|bigint>} values
 * @returns {{min?: number|bigint, max?: number|bigint, nans: number, infinities: number}}
 */
function rangeOf(values) {
    let min = Infinity, max = -Infinity, nans = 0, infinities = 0;
    for (let i = 0; i < values.length; i++) {
        const value = values[i];
        if (Number.isFinite(Number(value))) {
            min = value < min ? value : min;
            max = value > max ? value : max;
        } else if (Number.isNaN(value)) {
            nans++;
        } else {
            infinities++;
        }
    }
    return min <= max ? {min, max, nans, infinities} : {nans, infinities};
}
